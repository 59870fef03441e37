-- MPI_Init and MPI_Finalize of one run, on corrected clocks. MPI may hold a rank in them until the others have entered.
--
-- Input:  `mpi_events` and `clocks`.
-- Result: rank, thread, seq, instance, enter_ns and exit_ns.
SELECT rank, thread, seq, hash(is_finalize(call)) AS instance, enter_ns + offset_ns AS enter_ns, exit_ns + offset_ns AS exit_ns
FROM clocks
JOIN mpi_events USING (rank)
WHERE kind = 'other' AND (starts_mpi(call) OR is_finalize(call))
