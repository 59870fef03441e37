-- wait_states: the time that each MPI call spent waiting for another rank, by Scalasca's definitions.
--
-- Example: SELECT w.kind, b.next_site, sum(w.wait_ns) FROM wait_states AS w
--          JOIN bursts AS b ON (b.run, b.rank, b.thread, b.seq) = (w.run, w.cause_rank, w.cause_thread, w.cause_seq)
--          GROUP BY 1, 2
--
-- Input:  `transfers`, `collective_waits`, `late_partitions` and `bursts` of the run $run.
-- Result: run, rank, thread, seq (in mpi_events), kind, wait_ns, and cause_rank, cause_thread and cause_seq: the burst
--         that ended too late. A call that waits for several things counts its longest wait. For `late_partition`,
--         cause_partition is the sender's partition that came too late.
WITH sides (is_receiver) AS (
  VALUES (TRUE), (FALSE)
),
message_waits AS (
  SELECT
    CASE WHEN is_receiver THEN dst_rank ELSE src_rank END AS rank,
    CASE WHEN is_receiver THEN dst_thread ELSE src_thread END AS thread,
    CASE WHEN is_receiver THEN recv_done_seq ELSE send_done_seq END AS seq,
    CASE WHEN is_receiver THEN 'late_sender' ELSE 'late_receiver' END AS kind,
    CASE
      WHEN is_receiver THEN least(sent_ns, recv_exit_ns) - recv_enter_ns
      WHEN posted_ns < send_exit_ns THEN posted_ns - send_enter_ns
    END AS wait_ns,
    CASE WHEN is_receiver THEN src_rank ELSE dst_rank END AS cause_rank,
    CASE WHEN is_receiver THEN src_thread ELSE dst_thread END AS cause_thread,
    CASE WHEN is_receiver THEN send_post_seq ELSE recv_post_seq END AS cause_call_seq,
    NULL::BIGINT AS cause_partition
  FROM sides
  CROSS JOIN transfers
  WHERE fault IS NULL AND NOT is_poll(CASE WHEN is_receiver THEN recv_call ELSE send_call END)
),
ranked AS (
  SELECT
    *,
    row_number() OVER (PARTITION BY rank, thread, seq ORDER BY wait_ns DESC, kind, cause_rank, cause_call_seq, cause_partition) AS place
  FROM (SELECT * FROM message_waits UNION ALL SELECT * FROM collective_waits UNION ALL SELECT * FROM late_partitions)
  WHERE wait_ns > 0
)
SELECT
  $run::VARCHAR AS run, w.rank, w.thread, w.seq, w.kind, wait_ns, cause_rank, cause_thread, bursts.seq AS cause_seq,
  cause_partition
FROM ranked AS w
LEFT JOIN bursts ON bursts.rank = cause_rank AND bursts.thread = cause_thread AND bursts.next_call_seq = cause_call_seq
WHERE place = 1
