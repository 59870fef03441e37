-- The threads of the runs that `record` has made. It sees every thread, also those that hold no core: one that only sleeps, as in
-- a library's unused pool, and one that has ended before another begins.
--
-- Input:  `bursts` and `runs`. Without $has_workers there are none.
-- Result: run, rank, thread
--   is_idle  it makes no call, and does next to no work
--   cores    the most threads of its run that were alive at once, and not idle
--   workers  all those that are not idle
--
-- $idle_share = 0.01  of the busiest thread's useful time
WITH summed AS (
  SELECT
    run, rank, thread,
    count(coalesce(prev_call, next_call)) > 0 AS makes_calls,
    sum(useful_ns) < $idle_share * max(sum(useful_ns)) OVER (PARTITION BY run) AS does_little,
    -- A worker of OpenMP begins and ends in a call, and is there throughout.
    coalesce(min(CASE WHEN prev_call IS NULL THEN begin_ns END), 0) AS begin_ns,
    max(CASE WHEN next_call IS NULL THEN end_ns END) AS end_ns
  FROM bursts
  WHERE $has_workers AND run IN (SELECT run FROM runs WHERE format = 'probe')
  GROUP BY run, rank, thread
),
changes AS (
  SELECT run, rank, begin_ns AS time_ns, 1 AS change FROM summed WHERE makes_calls OR NOT does_little
  UNION ALL
  SELECT run, rank, end_ns, -1 FROM summed WHERE (makes_calls OR NOT does_little) AND end_ns IS NOT NULL
),
by_rank AS (
  SELECT run, max(alive) AS cores, sum((change > 0)::INT) AS workers
  FROM (SELECT *, sum(change) OVER (PARTITION BY run, rank ORDER BY time_ns, change) AS alive FROM changes)
  GROUP BY run, rank
),
by_run AS (
  SELECT run, sum(cores)::INT AS cores, sum(workers)::INT AS workers FROM by_rank GROUP BY run
)
SELECT summed.run, rank, thread, does_little AND NOT makes_calls AS is_idle, cores, workers
FROM by_run
JOIN summed ON summed.run = by_run.run
