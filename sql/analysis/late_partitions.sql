-- The time that a receiver spent in a wait, or polling MPI_Parrived, before the partitions it needed were made ready.
--
-- Input:  `partitions`, `clocks` and `mpi_events` of one run.
-- Result: a row for each call of a receiver and each partition that it may have waited for, in the shape that
--         wait_states.sql takes. Polling lasts from the first failed poll to the last, and counts for the next call.
WITH ends (side) AS (
  VALUES (0), (1)
),
-- Cut both sides into as many slices as the coarser has partitions. No partition then touches more than two.
sliced AS (
  SELECT DISTINCT
    rank, thread, seq, event, partition, time_ns, transfer,
    ((partition + side) * least(sent_in, received_in) - side) / CASE event WHEN 'ready' THEN sent_in ELSE received_in END AS slice
  FROM ends
  CROSS JOIN partitions
  WHERE sent_in IS NOT NULL AND received_in IS NOT NULL
),
last_of_slice AS (
  SELECT * FROM sliced
  WHERE event = 'ready'
  QUALIFY row_number() OVER (PARTITION BY transfer, slice ORDER BY time_ns DESC, partition) = 1
),
last_of_transfer AS (
  SELECT * FROM last_of_slice
  QUALIFY row_number() OVER (PARTITION BY transfer ORDER BY time_ns DESC, partition) = 1
),
needs AS (
  SELECT
    *,
    min(CASE WHEN event = 'not_arrived' THEN time_ns END) OVER (PARTITION BY rank, thread, seq) AS first_poll_ns,
    max(CASE WHEN event = 'not_arrived' THEN time_ns END) OVER (PARTITION BY rank, thread, seq) AS last_poll_ns,
    min(CASE WHEN event = 'arrived' THEN time_ns END) OVER (PARTITION BY transfer) AS first_arrival_ns
  FROM sliced
  WHERE event <> 'ready'
),
-- A completion needs every partition. So does a poll where MPI holds all of them back until the last is ready.
candidates AS (
  SELECT
    n.rank, n.thread, n.seq, n.event, n.transfer, first_poll_ns, last_poll_ns, FALSE AS is_held,
    r.time_ns AS ready_ns, r.rank AS cause_rank, r.thread AS cause_thread, r.seq AS cause_call_seq, r.partition AS cause_partition
  FROM needs AS n
  JOIN last_of_slice AS r ON r.transfer = n.transfer AND r.slice = n.slice
  UNION ALL
  SELECT
    n.rank, n.thread, n.seq, n.event, n.transfer, first_poll_ns, last_poll_ns, n.event <> 'recv_complete',
    r.time_ns, r.rank, r.thread, r.seq, r.partition
  FROM needs AS n
  JOIN last_of_transfer AS r ON r.transfer = n.transfer
  WHERE n.event = 'recv_complete' OR coalesce(first_arrival_ns >= r.time_ns, TRUE)
),
timed AS (
  SELECT
    c.*,
    CASE WHEN ready_ns > first_poll_ns THEN first_poll_ns ELSE enter_ns + offset_ns END AS begin_ns,
    CASE WHEN ready_ns > first_poll_ns THEN least(ready_ns, last_poll_ns) - first_poll_ns ELSE 0 END AS polled_ns,
    CASE
      WHEN event <> 'not_arrived' AND NOT is_poll(call) THEN greatest(least(ready_ns - offset_ns, exit_ns) - enter_ns, 0)
      ELSE 0
    END AS in_call_ns
  FROM clocks
  JOIN candidates AS c ON c.rank = clocks.rank
  JOIN mpi_events AS e ON e.rank = c.rank AND e.thread = c.thread AND e.seq = c.seq
)
SELECT
  rank, thread, seq, 'late_partition' AS kind, begin_ns, wait_ns, polled_ns, cause_rank, cause_thread, cause_call_seq, cause_partition
FROM (SELECT *, polled_ns + in_call_ns AS wait_ns FROM timed)
-- Holding back is inferred, so it is blamed only where the poll's own partitions explain next to nothing.
QUALIFY NOT is_held
  OR wait_ns / 10 > coalesce(max(CASE WHEN NOT is_held THEN wait_ns END) OVER (PARTITION BY rank, thread, seq, transfer), 0)
