-- Stage 4: finds the donor whose values a burst without a twin most likely had.
--
-- `likeliest` takes the eight donors of the burst's class that resemble it most: in anchor or else duration, in failed
-- polls, in position, and in the keys listed here. It scales each by the ratio of anchors. It chooses the value that
-- most of them agree on, or else their median. Donors may come from any rank.
--
-- Input:  `seekers`, the base bursts that lack values, and `donors` with the columns of likeness.sql.
--         $absolute and $relative: the anchor's tolerance.
-- Result: id, donor, scale, confidence and the donor's fingerprint, for each seeker whose class has a donor.
WITH everyone AS (
  SELECT
    id, FALSE AS is_donor, {{class}} AS class, anchor, useful_ns, failed_polls, position,
    rank, prev_key, next_key, next_place, earlier_key, {{blanks}}
  FROM seekers
  UNION ALL
  SELECT
    id, TRUE, {{class}}, anchor, useful_ns, failed_polls, position,
    rank, prev_key, next_key, next_place, earlier_key, {{witnesses}}
  FROM donors
  WHERE has_values
),
chosen AS (
  SELECT
    id,
    is_donor,
    anchor,
    likeliest(
      id, is_donor, class, anchor, $absolute, $relative, useful_ns, failed_polls, position,
      rank, prev_key, next_key, next_place, earlier_key, {{witnesses}}
    ) OVER () AS choice
  FROM everyone
),
evidence AS (
  SELECT
    id,
    anchor,
    get_field(choice, 'donor') AS donor,
    get_field(choice, 'scale') AS scale,
    -- The weight of the other donors that agree with the chosen one, against that of those that do not.
    ln((greatest(get_field(choice, 'agreeing') - 1, 0) + 0.25) / (get_field(choice, 'dissenting') + 0.25)) AS consensus,
    least(get_field(choice, 'distance'), 8) AS distance,
    get_field(choice, 'anchors_agree') AS anchors_agree
  FROM chosen
  WHERE NOT is_donor
),
scored AS (
  SELECT
    e.id,
    e.donor,
    e.scale,
    d.fingerprint,
    CASE
      -- The donor's rivals have its anchor too, so their likeness says how much an equal anchor proves.
      WHEN anchors_agree THEN 1 + 0.8 * consensus - 0.25 * distance + 0.7 * d.likeness + 0.15 * ln(1 + abs(e.anchor))
      ELSE 1.5 + 1.1 * consensus - 0.35 * distance + 0.2 * d.likeness
    END AS log_odds
  FROM evidence AS e
  JOIN donors AS d ON e.donor = d.id
)
SELECT id, donor, scale, fingerprint, 0.9999 / (1 + exp(-log_odds)) AS confidence
FROM scored
