-- What `efficiency.sql` needs of each run that has useful time.
--
-- Input:  `windowed` bursts, `windows`, `mpi_events`, `recorded_threads`, and `replays`: each run's ideal_ns on a network that takes no time.
--         Totals are of `own_spans`, where a rank has one: the time in which it is in the chosen iterations itself.
--         A run that is not `is_whole` in `replays` has escaped its recording in part, and gets only its runtime.
-- Result: run, ranks, threads, runtime_ns, ideal_ns, load_balance, communication_efficiency, parallel_efficiency, mpi_efficiency,
--         ipc, frequency_ghz
--   longest_ns             the useful time of the busiest thread
--   work_ns, instructions  the totals
WITH busy AS (
  SELECT DISTINCT run, cores, workers FROM recorded_threads
),
counted AS (
  SELECT
    b.run, b.rank, thread,
    useful_ns * "#part" AS useful_ns,
    {{instructions}}::DOUBLE * "#part" AS instructions,
    {{cycles}}::DOUBLE * "#part" AS cycles,
    CASE
      WHEN own.rank IS NULL OR (begin_ns >= own.from_ns AND end_ns <= own.to_ns) THEN 1.0
      ELSE greatest(least(end_ns, own.to_ns) - greatest(begin_ns, own.from_ns), 0) / nullif(duration_ns * "#part", 0)
    END AS own_share
  FROM own_spans AS own
  RIGHT JOIN windowed AS b ON b.run = own.run AND b.rank = own.rank
),
per_thread AS (
  SELECT
    run, rank, thread,
    sum(useful_ns) AS useful_ns,
    sum(useful_ns * own_share) AS work_ns,
    sum(instructions * own_share) AS instructions,
    sum(CASE WHEN instructions IS NOT NULL THEN useful_ns END) AS instructions_ns,
    sum(CASE WHEN cycles IS NOT NULL THEN instructions END) AS paired_instructions,
    sum(CASE WHEN instructions IS NOT NULL THEN cycles END) AS paired_cycles,
    sum(cycles) AS cycles,
    sum(CASE WHEN cycles IS NOT NULL THEN useful_ns END) AS cycles_ns
  FROM counted
  GROUP BY run, rank, thread
),
masters AS (
  SELECT e.run, sum(greatest(least(exit_ns, to_ns) - greatest(enter_ns, from_ns), 0)::DOUBLE) / count(DISTINCT rank) AS mpi_ns
  FROM windows
  JOIN mpi_events AS e ON e.run = windows.run
  WHERE $has_workers AND thread = 0
  GROUP BY e.run
),
per_run AS (
  SELECT
    run,
    sum(CASE WHEN is_idle IS NOT TRUE THEN useful_ns END) AS useful_ns,
    nullif(sum(work_ns), 0) AS work_ns,
    max(useful_ns) AS longest_ns,
    -- A counter that was on for only a part of the run has no total.
    CASE WHEN sum(instructions_ns) >= 0.95 * sum(useful_ns) THEN sum(instructions) END AS instructions,
    sum(paired_instructions) / nullif(sum(paired_cycles), 0) AS ipc,
    sum(cycles) / nullif(sum(cycles_ns), 0) AS frequency_ghz
  FROM per_thread
  LEFT JOIN recorded_threads USING (run, rank, thread)
  GROUP BY run
  HAVING max(useful_ns) > 0
),
believed AS (
  SELECT
    per_run.run,
    CASE WHEN is_whole THEN useful_ns END AS useful_ns,
    CASE WHEN is_whole THEN work_ns END AS work_ns,
    -- Where threads take turns on a core, that of the busiest core is not known.
    CASE WHEN is_whole AND (cores < workers) IS NOT TRUE THEN longest_ns END AS longest_ns,
    CASE WHEN is_whole THEN instructions END AS instructions,
    CASE WHEN is_whole THEN ipc END AS ipc,
    CASE WHEN is_whole THEN frequency_ghz END AS frequency_ghz
  FROM per_run
  JOIN replays ON replays.run = per_run.run
  LEFT JOIN busy ON busy.run = per_run.run
)
SELECT
  per_run.run, ranks,
  coalesce(cores, threads) AS threads,
  to_ns - from_ns AS runtime_ns,
  work_ns, longest_ns, instructions, ipc, frequency_ghz,
  useful_ns / coalesce(cores, threads) / (to_ns - from_ns) AS parallel_efficiency,
  useful_ns / coalesce(cores, threads) / longest_ns AS load_balance,
  longest_ns / (to_ns - from_ns) AS communication_efficiency,
  CASE WHEN longest_ns IS NOT NULL AND ideal_ns IS NOT NULL THEN least(greatest(ideal_ns, longest_ns), to_ns - from_ns) END AS ideal_ns,
  CASE WHEN is_whole AND has_workers AND (mpi_ns IS NOT NULL OR ranks = 1) THEN 1 - coalesce(mpi_ns, 0) / (to_ns - from_ns) END
    AS mpi_efficiency
FROM believed AS per_run
JOIN runs ON runs.run = per_run.run
JOIN windows ON windows.run = per_run.run
JOIN replays ON replays.run = per_run.run
LEFT JOIN masters ON masters.run = per_run.run
LEFT JOIN busy ON busy.run = per_run.run
