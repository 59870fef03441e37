-- Holds each run's readings of a counter against the median of all runs' readings of the same bursts.
--
-- A run deviates only as far as it does both in most bursts and in the sum. So neither a few spikes nor a site that
-- holds no work count against it.
--
-- Input:  `readings`: counter, burst, run and value, for a sample of the base's bursts and their sure twins.
--         `counters`: for each `id`, the `slack` beyond which its level is no longer noise. It is NULL for clocks.
-- Result: for each counter and run
--   total        of its readings
--   middle       of the medians in the same bursts
--   is_outvoted  most runs agree with each other far better than this one does with them, and not on reading nothing
--   is_off       its readings lie beyond the slack, and to one side
--
-- $sizable = 16           smaller counts say nothing in relative terms
-- $min_bursts = 8         fewer show nothing
-- $far_better = 5         times
-- $one_sided = 0.8        of the differences
WITH medians AS (
  SELECT counter, burst, median(value) AS middle
  FROM readings
  GROUP BY counter, burst
  HAVING count(*) > 1 AND max(abs(value)) >= $sizable
),
compared AS (
  SELECT r.counter, run, value, middle, value - middle AS difference, greatest(abs(value), abs(middle), 1) AS size
  FROM medians AS m
  JOIN readings AS r ON r.counter = m.counter AND r.burst = m.burst
),
by_run AS (
  SELECT
    counter,
    run,
    sum(value) AS total,
    sum(middle) AS middle,
    least(avg(abs(difference) / size), sum(abs(difference)) / sum(size)) AS deviation,
    abs(sum(difference)) >= $one_sided * sum(abs(difference)) AS is_one_sided
  FROM compared
  GROUP BY counter, run
  HAVING count(*) >= $min_bursts
),
by_counter AS (
  SELECT counter, count(*) AS runs, median(deviation) AS usual FROM by_run GROUP BY counter
)
SELECT
  by_run.counter,
  run,
  total,
  middle,
  runs > 2 AND deviation > slack AND deviation > $far_better * usual AND middle <> 0 AS is_outvoted,
  -- Between two runs the median lies halfway.
  2 * deviation > slack AND is_one_sided AS is_off
FROM by_run
JOIN by_counter ON by_counter.counter = by_run.counter
JOIN counters ON counters.id = by_run.counter
ORDER BY 1, 2
