-- efficiency: the factors of POP's multiplicative model for each run, and their scaling against the smallest run.
--
-- Example: SELECT run, threads, parallel_efficiency FROM efficiency ORDER BY threads
--
-- Input:  `windowed` bursts, `windows`, `mpi_events`, and `replays`: each run's ideal_ns on a network that takes no time.
--         Totals are of `own_spans`, where a rank has one: the time in which it is in the chosen iterations itself.
--         With $is_weak the problem grows with the threads. Unless $is_same_work, totals cannot be compared.
-- Result: run, ranks, threads, and with u the useful time of a thread, T the runtime and Ti the ideal one
--   load_balance = mean u / max u;  communication_efficiency = max u / T;  parallel_efficiency = their product
--   ipc and frequency_ghz, over the bursts that have the counters
--   computation_scaling = the smallest run's sum of u / this run's; instruction_, ipc_ and frequency_scaling
--   global_efficiency = parallel_efficiency * computation_scaling
--   runtime_ns, speedup  T, and the smallest run's T over it
--   serialisation_efficiency, transfer_efficiency  max u / Ti, and Ti / T
--   mpi_efficiency, openmp_efficiency  the masters' mean share of time outside MPI, and parallel_efficiency over that
WITH counted AS (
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
    run,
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
    sum(useful_ns) AS useful_ns,
    nullif(sum(work_ns), 0) AS work_ns,
    max(useful_ns) AS longest_ns,
    -- A counter that was on for only a part of the run has no total.
    CASE WHEN sum(instructions_ns) >= 0.95 * sum(useful_ns) THEN sum(instructions) END AS instructions,
    sum(paired_instructions) / nullif(sum(paired_cycles), 0) AS ipc,
    sum(cycles) / nullif(sum(cycles_ns), 0) AS frequency_ghz
  FROM per_thread
  GROUP BY run
  HAVING max(useful_ns) > 0
),
factors AS (
  SELECT
    per_run.*, ranks, threads,
    to_ns - from_ns AS runtime_ns,
    useful_ns / threads / longest_ns AS load_balance,
    longest_ns / (to_ns - from_ns) AS communication_efficiency,
    CASE WHEN ideal_ns IS NOT NULL THEN least(greatest(ideal_ns, longest_ns), to_ns - from_ns) END AS ideal_ns,
    CASE WHEN has_workers AND (mpi_ns IS NOT NULL OR ranks = 1) THEN 1 - coalesce(mpi_ns, 0) / (to_ns - from_ns) END AS mpi_efficiency,
    -- How much more work this run was given than the smallest.
    CASE WHEN NOT $is_same_work THEN NULL WHEN $is_weak THEN threads::DOUBLE / min(threads) OVER () ELSE 1.0 END AS growth
  FROM per_run
  JOIN runs ON runs.run = per_run.run
  JOIN windows ON windows.run = per_run.run
  JOIN replays ON replays.run = per_run.run
  LEFT JOIN masters ON masters.run = per_run.run
)
SELECT
  run, ranks, threads, load_balance, communication_efficiency,
  load_balance * communication_efficiency AS parallel_efficiency,
  ipc, frequency_ghz,
  growth * first_value(work_ns) OVER smallest / work_ns AS computation_scaling,
  growth * first_value(instructions) OVER smallest / nullif(instructions, 0) AS instruction_scaling,
  ipc / nullif(first_value(ipc) OVER smallest, 0) AS ipc_scaling,
  frequency_ghz / nullif(first_value(frequency_ghz) OVER smallest, 0) AS frequency_scaling,
  load_balance * communication_efficiency * growth * first_value(work_ns) OVER smallest / work_ns AS global_efficiency,
  runtime_ns,
  growth * first_value(runtime_ns) OVER smallest / runtime_ns AS speedup,
  longest_ns / ideal_ns AS serialisation_efficiency,
  ideal_ns / runtime_ns AS transfer_efficiency,
  mpi_efficiency,
  load_balance * communication_efficiency / nullif(mpi_efficiency, 0) AS openmp_efficiency
FROM factors
WINDOW smallest AS (ORDER BY threads, run)
