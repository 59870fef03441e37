-- wait_states: the time that each call spent waiting for another rank or thread, by Scalasca's definitions.
--
-- Example: SELECT w.kind, b.next_site, sum(w.wait_ns) FROM wait_states AS w
--          JOIN bursts AS b ON (b.run, b.rank, b.thread, b.seq) = (w.run, w.cause_rank, w.cause_thread, w.cause_seq)
--          GROUP BY 1, 2
--
-- Input:  `transfers`, `polling`, `collective_waits`, `late_partitions`, `openmp_waits`, `clocks` and `bursts` of the run $run.
-- Result: run, rank, thread, seq (in mpi_events), kind, wait_ns, and cause_rank, cause_thread and cause_seq: the burst
--         that ended too late. A call that waits for several things counts its longest wait.
--   cause_partition  for `late_partition`, the sender's partition that came too late
--   begin_ns         when the waiting began. The time in failed polls is put together, right before its end
--   polled_ns        the part of it that went by inside failed polls
--   burst_seq        for a call of OpenMP, which has no seq, the burst before it
WITH message_waits AS (
  SELECT
    dst_rank AS rank, dst_thread AS thread, found_seq AS seq, 'late_sender' AS kind,
    found_enter_ns AS begin_ns, least(sent_ns, found_exit_ns) - found_enter_ns AS wait_ns, 0 AS polled_ns,
    src_rank AS cause_rank, src_thread AS cause_thread, send_post_seq AS cause_call_seq, NULL::BIGINT AS cause_partition
  FROM transfers
  WHERE fault IS NULL
  UNION ALL
  SELECT
    rank, thread, seq, 'late_sender', until_ns - polled_ns, polled_ns + in_call_ns, polled_ns,
    cause_rank, cause_thread, cause_call_seq, NULL
  FROM polling
  UNION ALL
  SELECT
    src_rank, src_thread, send_done_seq, 'late_receiver', send_enter_ns, posted_ns - send_enter_ns, 0,
    dst_rank, dst_thread, recv_post_seq, NULL
  FROM transfers
  WHERE fault IS NULL AND NOT is_send_polled AND posted_ns < send_exit_ns
),
ranked AS (
  SELECT
    *,
    row_number() OVER (PARTITION BY rank, thread, seq ORDER BY wait_ns DESC, kind, cause_rank, cause_call_seq, cause_partition) AS place
  FROM (
    SELECT * FROM message_waits
    UNION ALL
    SELECT * FROM collective_waits
    UNION ALL
    SELECT * EXCLUDE (asked_ns, ended_ns) FROM late_partitions
  )
  WHERE wait_ns > 0
)
SELECT
  $run::VARCHAR AS run, w.rank, w.thread, w.seq, w.kind, wait_ns, cause_rank, cause_thread, bursts.seq AS cause_seq,
  cause_partition, w.begin_ns - offset_ns AS begin_ns, polled_ns, NULL::BIGINT AS burst_seq
FROM clocks
JOIN ranked AS w ON w.rank = clocks.rank
LEFT JOIN bursts ON bursts.rank = cause_rank AND bursts.thread = cause_thread AND bursts.next_call_seq = cause_call_seq
WHERE place = 1
UNION ALL
SELECT
  $run::VARCHAR AS run, rank, thread, NULL AS seq, kind, wait_ns, rank AS cause_rank, cause_thread, cause_seq,
  NULL AS cause_partition, begin_ns, 0 AS polled_ns, burst_seq
FROM openmp_waits
