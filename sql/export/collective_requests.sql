-- Lists each call's part in each non-blocking collective, in the order of the calls, for building a trace from the tables.
--
-- Input:  `collective_requests` and `mpi_events` of one run.
-- Result: rank, thread and seq of the call; is_done, as 0 or 1; the call that starts it, with its seq as post_seq;
--         and what is known of the collective.
WITH steps (is_done) AS (
  VALUES (0), (1)
)
SELECT
  r.rank, r.thread, CASE is_done WHEN 0 THEN post_seq ELSE done_seq END AS seq,
  is_done, post_seq, e.call, r.communicator, r.root, r.bytes_sent, r.bytes_received
FROM collective_requests AS r
JOIN mpi_events AS e ON (e.rank, e.thread, e.seq) = (r.rank, r.thread, r.post_seq)
CROSS JOIN steps
ORDER BY 1, 2, 3, is_done, post_seq
