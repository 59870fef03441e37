-- What the calls of one run must wait for even on a network that takes no time, in the order in which it happened.
-- A call gives a signal when it is entered, or cannot return before a signal. It needs all that were given by then.
--
-- Input:  `transfers`, `collectives`, `lifecycle` and `clocks` of one run.
-- Result: rank, thread and seq of the call, `signal`, and whether the call `gives` it.
--
-- $eager_bytes = 32768  a larger message waits for its receive, as in Dimemas
WITH believed AS (
  SELECT *, hash(src_rank, src_thread, send_post_seq) AS sent, hash(dst_rank, dst_thread, recv_post_seq) AS posted
  FROM transfers
  WHERE fault IS NULL
),
rendezvous AS (
  SELECT * FROM believed WHERE (bytes > $eager_bytes OR is_synchronous) AND posted_ns <= send_exit_ns
),
members AS (
  SELECT collectives.*, offset_ns FROM clocks JOIN collectives USING (rank) WHERE fault IS NULL
),
events AS (
  SELECT src_rank AS rank, src_thread AS thread, send_post_seq AS seq, sent AS signal, TRUE AS gives, sent_ns AS time_ns FROM believed
  UNION ALL
  SELECT dst_rank, dst_thread, found_seq, sent, FALSE, found_exit_ns FROM believed
  UNION ALL
  SELECT dst_rank, dst_thread, recv_post_seq, posted, TRUE, posted_ns FROM rendezvous
  UNION ALL
  SELECT src_rank, src_thread, send_done_seq, posted, FALSE, send_exit_ns FROM rendezvous
  UNION ALL
  SELECT rank, thread, seq, hash(instance, side), TRUE, enter_ns + offset_ns FROM members WHERE is_needed
  UNION ALL
  SELECT rank, thread, wait_seq, hash(instance, 1 - side), FALSE, exit_ns + offset_ns FROM members WHERE needs_others
  UNION ALL
  SELECT rank, thread, seq, hash(is_finalize), TRUE, enter_ns + offset_ns FROM clocks JOIN lifecycle USING (rank)
  UNION ALL
  SELECT rank, thread, seq, hash(is_finalize), FALSE, exit_ns + offset_ns FROM clocks JOIN lifecycle USING (rank)
)
SELECT rank, thread, seq, signal, gives FROM events WHERE time_ns IS NOT NULL ORDER BY time_ns, gives DESC, rank, thread, seq
