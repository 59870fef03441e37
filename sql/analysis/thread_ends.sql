-- When each thread of one run begins and ends. One that never returns from a call lasts until $duration_ns.
--
-- Input:  `bursts` and `mpi_events` of one run.
-- Result: rank, thread, begin_ns and end_ns.
SELECT rank, thread, min(begin_ns) AS begin_ns, max(end_ns) AS end_ns
FROM (
  SELECT rank, thread, begin_ns, end_ns FROM bursts
  UNION ALL
  SELECT rank, thread, enter_ns, coalesce(exit_ns, $duration_ns) FROM mpi_events
)
GROUP BY rank, thread
ORDER BY rank, thread
