-- Says of each burst how like its rivals it is. Rivals are the bursts of its own run that a stage could mistake it
-- for. Where they all hold the same values, such a mistake costs nothing.
--
-- Input:  `donors`, bursts of one run with their keys. The witnesses are those of its counters that repeat well.
--         $absolute and $relative: the anchor's tolerance.
-- Result: for each burst, in order
--   likeness     the log-odds that a rival has its values; the average of its site stands in where rivals are few
--   is_typical   it has several rivals, and all have its values
--   fingerprint  a hash of its witnesses
WITH classed AS (
  SELECT
    *,
    CASE
      WHEN anchor IS NULL THEN key(rank, previous)
      ELSE key(rank, site, floor(ln(abs(anchor) + $absolute / $relative + 1) / $relative))
    END AS class
  FROM donors
),
compared AS (
  SELECT id, site, key({{witnesses}}) AS fingerprint, rivals(class, {{witnesses}}) OVER (ORDER BY id) AS rivals
  FROM classed
),
counted AS (
  SELECT id, site, fingerprint, get_field(rivals, 'alike') AS alike, get_field(rivals, 'count') AS count FROM compared
),
pooled AS (
  SELECT *, (total(site, alike) OVER () + 0.5) / (total(site, count) OVER () + 1) AS site_share FROM counted
)
SELECT
  ln((alike + 2 * site_share) / (count - alike + 2 * (1 - site_share))) AS likeness,
  count >= 4 AND alike = count AS is_typical,
  fingerprint
FROM pooled
ORDER BY id
