-- wait_states: the time that each MPI call spent waiting for another rank, by Scalasca's definitions.
--
-- Example: SELECT w.kind, b.next_site, sum(w.wait_ns) FROM wait_states AS w
--          JOIN bursts AS b ON (b.run, b.rank, b.thread, b.seq) = (w.run, w.cause_rank, w.cause_thread, w.cause_seq)
--          GROUP BY 1, 2
--
-- Input:  `transfers`, `collectives`, `late_partitions`, `clocks` and `bursts` of the run $run.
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
corrected AS (
  SELECT
    rank, thread, seq, kind, position, is_root, instance,
    enter_ns + offset_ns AS enter_ns,
    exit_ns + offset_ns AS exit_ns
  FROM clocks
  JOIN collectives USING (rank)
  WHERE is_paired
),
awaiting AS (
  SELECT
    *,
    CASE kind
      WHEN 'late_broadcast' THEN max(CASE WHEN is_root THEN enter_ns END) OVER (PARTITION BY instance)
      WHEN 'early_reduce' THEN CASE WHEN is_root THEN max(enter_ns) OVER (PARTITION BY instance) END
      WHEN 'early_scan' THEN max(enter_ns) OVER (PARTITION BY instance ORDER BY position)
      ELSE max(enter_ns) OVER (PARTITION BY instance)
    END AS awaited_ns
  FROM corrected
),
collective_waits AS (
  SELECT
    own.rank, own.thread, own.seq, own.kind,
    least(own.awaited_ns, own.exit_ns) - own.enter_ns AS wait_ns,
    late.rank AS cause_rank, late.thread AS cause_thread, late.seq AS cause_call_seq, NULL::BIGINT AS cause_partition
  FROM awaiting AS own
  JOIN corrected AS late ON late.instance = own.instance AND late.enter_ns = own.awaited_ns
  WHERE (own.kind <> 'late_broadcast' OR late.is_root) AND (own.kind <> 'early_scan' OR late.position < own.position)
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
