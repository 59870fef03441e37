-- efficiency: the factors of POP's multiplicative model for each run, and their scaling against the smallest run of
-- the same program.
--
-- Example: SELECT run, threads, parallel_efficiency FROM efficiency ORDER BY threads
--
-- Input:  `factors`, and `pairs`: the smallest run for each run that has scaling. Their totals can be compared if
--         they are of the same work. With $is_weak the problem grows with the threads.
-- Result: run, ranks, threads, and with u the useful time of a thread, T the runtime and Ti the ideal one
--   load_balance = mean u / max u;  communication_efficiency = max u / T;  parallel_efficiency = their product
--   ipc and frequency_ghz, over the bursts that have the counters
--   computation_scaling = the smallest run's sum of u / this run's; instruction_, ipc_ and frequency_scaling
--   global_efficiency = parallel_efficiency * computation_scaling
--   runtime_ns, speedup  T, and the smallest run's T over it
--   serialisation_efficiency, transfer_efficiency  max u / Ti, and Ti / T
--   mpi_efficiency, openmp_efficiency  the masters' mean share of time outside MPI, and parallel_efficiency over that
--   scaled_against  the smallest run
WITH paired AS (
  SELECT
    own.*, scaled_against,
    -- How much more work this run was given than the smallest.
    CASE WHEN is_same_work AND $is_weak THEN own.threads::DOUBLE / smallest.threads WHEN is_same_work THEN 1.0 END AS growth,
    smallest.work_ns / own.work_ns AS work_ratio,
    smallest.instructions / nullif(own.instructions, 0) AS instruction_ratio,
    smallest.runtime_ns::DOUBLE / own.runtime_ns AS runtime_ratio,
    own.ipc / nullif(smallest.ipc, 0) AS ipc_scaling,
    own.frequency_ghz / nullif(smallest.frequency_ghz, 0) AS frequency_scaling
  FROM factors AS own
  LEFT JOIN pairs ON pairs.run = own.run
  LEFT JOIN factors AS smallest ON smallest.run = scaled_against
)
SELECT
  run, ranks, threads, load_balance, communication_efficiency, parallel_efficiency, ipc, frequency_ghz,
  growth * work_ratio AS computation_scaling,
  growth * instruction_ratio AS instruction_scaling,
  ipc_scaling, frequency_scaling,
  parallel_efficiency * growth * work_ratio AS global_efficiency,
  runtime_ns,
  growth * runtime_ratio AS speedup,
  longest_ns / ideal_ns AS serialisation_efficiency,
  ideal_ns / runtime_ns AS transfer_efficiency,
  mpi_efficiency,
  parallel_efficiency / nullif(mpi_efficiency, 0) AS openmp_efficiency,
  scaled_against
FROM paired
ORDER BY threads, run
