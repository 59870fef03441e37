-- Finds the donor whose values a burst without a twin most likely had.
--
-- `likeliest` takes the eight donors of the burst's class that resemble it most: in anchor or else duration, in failed
-- polls, in position, and in the keys listed here. It scales each by the ratio of anchors. It chooses the value that
-- most of them agree on, or else their median. Donors may come from any rank.
--
-- It also hides the values of donors, and counts how often it finds them again in this class. A logistic model starts
-- from those trials, and tells the easy estimates of a class from the hard ones.
--
-- Input:  `seekers`, the base bursts that lack values, and `donors` with the columns of 09_likeness.sql.
--         Both have a `class`, which a donor must share.
--         $absolute and $relative: the anchor's tolerance. $same_site: the class is where a burst starts.
-- Result: for each seeker whose class has a donor
--   id, donor, scale, confidence, anchors_agree, and the donor's fingerprint
--   the rest   what the weights are fitted to
--
-- $most = 0.9999          nothing is certain
-- $often = 0.8            trials that succeed less often bound every estimate of their class
-- $margin = 2             standard errors, by which the trials may have been unlucky
-- $extrapolated = 0.05    the confidence in a donor from another rank or site, or from far smaller bursts
-- $far_beyond = 2         times the largest donor, an estimate is an extrapolation
-- $too_far = 100          times the largest donor, there is no estimate
-- $too_fast = 10          times the highest rate of any donor, there is none either
-- $too_unlike = 10        nor from another rank or site, whose time is this many times shorter or longer
-- $max_distance = 8       nats; farther donors are no worse
--
-- Written by benches/fit.py:
-- $equal = 2.2
-- $equal_consensus = 0.89
-- $equal_distance = -0.51
-- $equal_likeness = 0.2
-- $equal_size = -0.03
-- $equal_success = 0.16
-- $unequal = 1.45
-- $unequal_consensus = 0.72
-- $unequal_distance = -0.42
-- $unequal_likeness = 0.11
-- $unequal_success = 0.31
WITH everyone AS (
  SELECT
    id, FALSE AS is_donor, class, anchor, useful_ns, failed_polls, position,
    rank, prev_key, next_key, next_place, earlier_key, {{blanks}}
  FROM seekers
  UNION ALL
  SELECT
    id, TRUE, class, anchor, useful_ns, failed_polls, position,
    rank, prev_key, next_key, next_place, earlier_key, {{values}}
  FROM donors
  WHERE has_values
),
chosen AS (
  SELECT
    id,
    is_donor,
    class,
    anchor,
    useful_ns,
    likeliest(
      id, is_donor, class, anchor, $absolute, $relative, useful_ns, failed_polls, position,
      rank, prev_key, next_key, next_place, earlier_key, {{values}}
    ) OVER () AS choice
  FROM everyone
),
evidence AS (
  SELECT
    id,
    class,
    anchor,
    useful_ns,
    ln(1 + abs(anchor)) AS size,
    get_field(choice, 'donor') AS donor,
    get_field(choice, 'scale') AS scale,
    get_field(choice, 'anchors_agree') AS anchors_agree,
    get_field(choice, 'is_foreign') AS is_foreign,
    exp(get_field(choice, 'log_excess')) AS excess,
    get_field(choice, 'trials') AS trials,
    get_field(choice, 'trials_right') AS trials_right,
    -- The weight of the other donors that agree with the chosen one, against that of those that do not.
    ln((greatest(get_field(choice, 'agreeing') - 1, 0) + 0.25) / (get_field(choice, 'dissenting') + 0.25)) AS consensus,
    least(get_field(choice, 'distance'), $max_distance) AS distance
  FROM chosen
  WHERE NOT is_donor
),
rates AS (
  SELECT class, max((abs(value_0) + 1) / (useful_ns + 1)) AS highest_rate FROM donors WHERE has_values GROUP BY class
),
features AS (
  SELECT
    e.*,
    d.fingerprint,
    d.likeness,
    (trials_right + 0.5) / (trials + 1) AS success_share,
    ln((trials_right + 0.5) / (trials - trials_right + 0.5)) AS success,
    coalesce(e.anchor <> 0 AND d.anchor IS NOT NULL, FALSE) AS has_size,
    (abs(d.value_0) + 1) * scale / (e.useful_ns + 1) / highest_rate AS speed,
    (d.useful_ns + 1) * scale / (e.useful_ns + 1) AS time_ratio
  FROM evidence AS e
  JOIN donors AS d ON e.donor = d.id
  JOIN rates ON rates.class = e.class
),
plausible AS (
  -- Where no anchor gives a burst's size, only its time does. A busy machine makes a burst longer, but never shorter.
  SELECT *
  FROM features
  WHERE CASE
    WHEN has_size THEN scale = 1 OR excess <= $too_far
    WHEN is_foreign OR NOT $same_site THEN time_ratio BETWEEN 1 / $too_unlike AND $too_unlike
    ELSE speed <= $too_fast AND excess <= $too_far
  END
),
scored AS (
  SELECT
    *,
    CASE
      WHEN is_foreign OR NOT $same_site OR excess > $far_beyond OR (scale <> 1 AND trials = 0) THEN $extrapolated
      WHEN success_share < $often
        THEN success_share + $margin * sqrt(success_share * (1 - success_share) / (trials + 1))
      ELSE $most
    END AS allowed,
    CASE
      -- The donor's rivals have its anchor too, so their likeness says how much an equal anchor proves.
      WHEN anchors_agree THEN $equal + $equal_consensus * consensus + $equal_distance * distance
        + $equal_likeness * likeness + $equal_size * size + $equal_success * success
      ELSE $unequal + $unequal_consensus * consensus + $unequal_distance * distance
        + $unequal_likeness * likeness + $unequal_success * success
    END AS log_odds
  FROM plausible
)
SELECT
  id, donor, scale, least(allowed, $most, 1 / (1 + exp(-log_odds))) AS confidence, anchors_agree, fingerprint,
  allowed, consensus, distance, likeness, size, success
FROM scored
