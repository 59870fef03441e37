-- Says of each burst how like its rivals it is. Rivals are the bursts of its own run that a stage could mistake it
-- for. Where they all hold the same values, such a mistake costs nothing.
--
-- Input:  `donors`, bursts of one run with their keys. {{values}} are the counters that they are compared by.
--         $absolute and $relative: the anchor's tolerance.
-- Result: for each burst, in order
--   likeness     the log-odds that a rival has its values; the average of its site stands in where rivals are few
--   is_typical   it has several rivals, and all have its values
--   fingerprint  a hash of its values
--
-- $site_weight = 2        the site's average counts as this many rivals
-- $several = 4            rivals
WITH classed AS (
  SELECT
    *,
    CASE
      WHEN anchor IS NULL THEN hash(rank, previous)
      ELSE hash(rank, site_key, floor(ln(abs(anchor) + $absolute / $relative + 1) / $relative))
    END AS class
  FROM donors
),
compared AS (
  SELECT id, site_key, hash({{values}}) AS fingerprint, rivals(class, {{values}}) OVER (ORDER BY id) AS rivals
  FROM classed
),
counted AS (
  SELECT id, site_key, fingerprint, get_field(rivals, 'alike') AS alike, get_field(rivals, 'count') AS count
  FROM compared
),
pooled AS (
  SELECT *, (total(site_key, alike) OVER () + 0.5) / (total(site_key, count) OVER () + 1) AS site_share FROM counted
)
SELECT
  ln((alike + $site_weight * site_share) / (count - alike + $site_weight * (1 - site_share))) AS likeness,
  count >= $several AND alike = count AS is_typical,
  fingerprint
FROM pooled
ORDER BY id
