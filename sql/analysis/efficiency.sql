-- efficiency: the factors of POP's multiplicative model for each run, and their scaling against the smallest run.
--
-- Example: SELECT run, threads, parallel_efficiency FROM efficiency ORDER BY threads
--
-- Result: run, ranks, threads, and with u the useful time of a thread and T the runtime
--   load_balance = mean u / max u;  communication_efficiency = max u / T;  parallel_efficiency = their product
--   ipc and frequency_ghz, over the bursts that have the counters
--   computation_scaling = the smallest run's sum of u / this run's; instruction_, ipc_ and frequency_scaling
--   global_efficiency = parallel_efficiency * computation_scaling
WITH counted AS (
  SELECT run, rank, thread, useful_ns::DOUBLE AS useful_ns, {{instructions}}::DOUBLE AS instructions, {{cycles}}::DOUBLE AS cycles
  FROM bursts
),
per_thread AS (
  SELECT
    run,
    sum(useful_ns) AS useful_ns,
    sum(instructions) AS instructions,
    sum(CASE WHEN instructions IS NOT NULL THEN useful_ns END) AS instructions_ns,
    sum(CASE WHEN cycles IS NOT NULL THEN instructions END) AS paired_instructions,
    sum(CASE WHEN instructions IS NOT NULL THEN cycles END) AS paired_cycles,
    sum(cycles) AS cycles,
    sum(CASE WHEN cycles IS NOT NULL THEN useful_ns END) AS cycles_ns
  FROM counted
  GROUP BY run, rank, thread
),
per_run AS (
  SELECT
    run, ranks, threads,
    sum(useful_ns) AS useful_ns,
    -- A counter that was on for only a part of the run has no total.
    CASE WHEN sum(instructions_ns) >= 0.95 * sum(useful_ns) THEN sum(instructions) END AS instructions,
    sum(useful_ns) / threads / max(useful_ns) AS load_balance,
    max(useful_ns) / duration_ns AS communication_efficiency,
    sum(paired_instructions) / nullif(sum(paired_cycles), 0) AS ipc,
    sum(cycles) / nullif(sum(cycles_ns), 0) AS frequency_ghz
  FROM runs
  JOIN per_thread USING (run)
  GROUP BY run, ranks, threads, duration_ns
  HAVING max(useful_ns) > 0
)
SELECT
  run, ranks, threads, load_balance, communication_efficiency,
  load_balance * communication_efficiency AS parallel_efficiency,
  ipc, frequency_ghz,
  first_value(useful_ns) OVER smallest / useful_ns AS computation_scaling,
  first_value(instructions) OVER smallest / nullif(instructions, 0) AS instruction_scaling,
  ipc / nullif(first_value(ipc) OVER smallest, 0) AS ipc_scaling,
  frequency_ghz / nullif(first_value(frequency_ghz) OVER smallest, 0) AS frequency_scaling,
  load_balance * communication_efficiency * first_value(useful_ns) OVER smallest / useful_ns AS global_efficiency
FROM per_run
WINDOW smallest AS (ORDER BY threads, run)
