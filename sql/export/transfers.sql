-- Lists each call's part in each message, in the order of the calls, for building a trace from the tables.
--
-- Input:  `messages` and `mpi_events` of one run.
-- Result: rank, thread and seq of the call; role (see `Role` in src/model/timeline.rs); the message's number and envelope;
--         and for a send, the receiver's thread and times as a Paraver record has them.
WITH posted AS (
  SELECT
    m.*,
    CASE WHEN is_immediate(e.call) THEN coalesce(e.exit_ns, e.enter_ns) ELSE coalesce(e.enter_ns, m.recv_ns) END AS posted_ns
  FROM messages AS m
  LEFT JOIN mpi_events AS e ON (e.rank, e.thread, e.seq) = (m.dst_rank, m.dst_thread, m.recv_post_seq)
),
numbered AS (
  SELECT
    *,
    row_number() OVER (ORDER BY src_rank, src_thread, send_post_seq, dst_rank, recv_post_seq, recv_done_seq, tag, bytes) AS message
  FROM posted
),
parts (side, step) AS (
  VALUES (0, 0), (0, 1), (1, 0), (1, 1)
),
placed AS (
  SELECT
    *,
    CASE side WHEN 0 THEN send_post_seq ELSE recv_post_seq END AS post_seq,
    CASE side WHEN 0 THEN send_done_seq ELSE recv_done_seq END AS done_seq
  FROM parts
  CROSS JOIN numbered
)
SELECT
  CASE side WHEN 0 THEN src_rank ELSE dst_rank END AS rank,
  CASE side WHEN 0 THEN src_thread ELSE dst_thread END AS thread,
  CASE step WHEN 0 THEN post_seq ELSE done_seq END AS seq,
  3 * side + CASE WHEN post_seq = done_seq THEN 0 ELSE 1 + step END AS role,
  message,
  CASE side WHEN 0 THEN dst_rank ELSE src_rank END AS peer,
  communicator,
  tag,
  bytes,
  CASE side WHEN 0 THEN send_ns ELSE recv_ns END AS time_ns,
  dst_thread,
  posted_ns,
  recv_ns
FROM placed
WHERE CASE step WHEN 0 THEN post_seq IS NOT NULL ELSE done_seq IS NOT NULL AND done_seq IS DISTINCT FROM post_seq END
ORDER BY rank, thread, seq, role, message
