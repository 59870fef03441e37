-- The calls of the run $run in which waiting would not show, because they belong to no message or collective that can
-- be believed, or to the side of a collective that need not wait. Only their time from $from_ns to $to_ns counts.
--
-- Input:  `mpi_events`, `transfers`, `polling`, `collectives`, `partitions`, `openmp_calls` and `crowded_ranks` of one run.
-- Result: run, call, calls and total_ns.
WITH believed AS (
  SELECT * FROM transfers WHERE fault IS NULL
),
analysed AS (
  SELECT src_rank AS rank, src_thread AS thread, send_post_seq AS seq FROM believed
  UNION ALL
  SELECT src_rank, src_thread, send_done_seq FROM believed WHERE send_done_seq <> send_post_seq
  UNION ALL
  SELECT dst_rank, dst_thread, recv_post_seq FROM believed WHERE recv_post_seq <> recv_done_seq
  UNION ALL
  SELECT dst_rank, dst_thread, recv_done_seq FROM believed
  UNION ALL
  SELECT dst_rank, dst_thread, found_seq FROM believed WHERE found_seq <> recv_done_seq
  UNION ALL
  SELECT rank, thread, seq FROM collectives WHERE fault IS NULL AND (needs_others OR wait_seq <> seq)
  UNION ALL
  SELECT rank, thread, wait_seq FROM collectives WHERE fault IS NULL AND wait_seq <> seq AND needs_others AND NOT is_polled
  UNION ALL
  SELECT rank, thread, seq FROM partitions
  UNION ALL
  SELECT rank, thread, seq FROM polling WHERE seq <> found_seq
),
others AS (
  SELECT call, enter_ns, exit_ns
  FROM analysed AS a
  RIGHT ANTI JOIN mpi_events AS e ON e.rank = a.rank AND e.thread = a.thread AND e.seq = a.seq
  UNION ALL
  SELECT call, enter_ns, exit_ns FROM openmp_calls WHERE call IN ('OMP_Fork', 'OMP_Taskwait', 'OMP_Task')
  UNION ALL
  SELECT call, enter_ns, exit_ns FROM openmp_calls WHERE call IN ('OMP_Barrier', 'OMP_Join') AND rank IN (SELECT rank FROM crowded_ranks)
)
SELECT
  $run::VARCHAR AS run, call::VARCHAR AS call, count(*) AS calls,
  sum(least(exit_ns, $to_ns) - greatest(enter_ns, $from_ns)) AS total_ns
FROM others
WHERE enter_ns < $to_ns AND coalesce(exit_ns, $to_ns) > $from_ns
GROUP BY call
ORDER BY total_ns DESC, call
