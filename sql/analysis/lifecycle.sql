-- The calls of MPI_Init and MPI_Finalize in one run. MPI may hold a rank in them until the others have entered.
--
-- Input:  `mpi_events`.
-- Result: rank, thread, seq, is_finalize, enter_ns and exit_ns.
SELECT rank, thread, seq, is_finalize(call) AS is_finalize, enter_ns, exit_ns
FROM mpi_events
WHERE kind = 'other' AND (starts_mpi(call) OR is_finalize(call))
