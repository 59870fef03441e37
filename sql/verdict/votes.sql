-- Holds each run's readings of a counter against the median of all runs' readings of the same bursts.
--
-- Input:  `readings`: counter, burst, run and value, for a sample of the base's bursts and their sure twins.
--         `counters`: for each `id`, the `slack` beyond which its level is no longer noise. It is NULL for clocks.
-- Result: for each counter and run
--   factor       the run's total over the medians' total
--   is_outvoted  most runs agree with each other far better than this one does with them
--   is_off       its readings lie beyond the slack, and to one side
--
-- $sizable = 16           smaller counts say nothing in relative terms
-- $min_bursts = 8         fewer show nothing
-- $far_better = 5         times
-- $one_sided = 0.8        of the differences
WITH medians AS (
  SELECT counter, burst, median(value) AS middle FROM readings GROUP BY counter, burst HAVING count(*) > 1
),
compared AS (
  SELECT r.counter, run, value, middle, (value - middle) / greatest(abs(value), abs(middle)) AS deviation
  FROM medians AS m
  JOIN readings AS r ON r.counter = m.counter AND r.burst = m.burst
  WHERE greatest(abs(value), abs(middle)) >= $sizable
),
by_run AS (
  SELECT counter, run, avg(abs(deviation)) AS deviation, avg(deviation) AS lean, sum(value) / nullif(sum(middle), 0) AS factor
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
  factor,
  runs > 2 AND deviation > slack AND deviation > $far_better * usual AS is_outvoted,
  -- Between two runs the median lies halfway.
  2 * abs(lean) > slack AND abs(lean) > $one_sided * deviation AS is_off
FROM by_run
JOIN by_counter ON by_counter.counter = by_run.counter
JOIN counters ON counters.id = by_run.counter
ORDER BY 1, 2
