-- The time in which one run can communicate.
--
-- Input:  `mpi_events` of one run.
-- Result: from_ns and to_ns, when the first rank leaves MPI_Init and the last enters MPI_Finalize. A cut trace lacks them.
SELECT
  min(CASE WHEN starts_mpi(call) THEN exit_ns END) AS from_ns,
  max(CASE WHEN is_finalize(call) THEN enter_ns END) AS to_ns
FROM mpi_events
WHERE kind = 'other'
