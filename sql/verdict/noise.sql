-- Measures how far each counter's readings of one burst lie apart, where the pairs are sure.
--
-- Input:  `readings`: counter, burst, run and value, for a sample of the base's bursts and their sure twins.
-- Result: for each counter with enough second readings
--   noise     the sum of the differences from each burst's first reading, over the larger sum
--   sums      the same for the difference of the sums
--
-- $min_share = 0.25       of the bursts with a reading must have a second one
WITH firsts AS (
  SELECT counter, burst, min(run) AS first_run, first_value(value ORDER BY run) AS first
  FROM readings
  GROUP BY counter, burst
),
seconds AS (
  SELECT
    r.counter,
    count(DISTINCT r.burst) AS bursts,
    sum(abs(value - first)) / greatest(sum(abs(first)), sum(abs(value)), 1) AS noise,
    abs(sum(value - first)) / greatest(sum(abs(first)), sum(abs(value)), 1) AS sums
  FROM firsts AS f
  JOIN readings AS r ON r.counter = f.counter AND r.burst = f.burst
  WHERE run <> first_run
  GROUP BY r.counter
),
sampled AS (
  SELECT counter, count(*) AS all_bursts FROM firsts GROUP BY counter
)
SELECT seconds.counter, noise, sums
FROM seconds
JOIN sampled ON sampled.counter = seconds.counter
WHERE bursts >= $min_share * all_bursts
