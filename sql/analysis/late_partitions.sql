-- The time that a receiver spent in a wait, or polling MPI_Parrived, before the partitions it needed were made ready.
--
-- Input:  `partitions`, `clocks`, `mpi_events` and `bursts` of one run.
-- Result: a row for each call of a receiver and each partition that it may have waited for, in the shape that
--         wait_states.sql takes. Failed polls count for the next call. They took what is not useful of the burst before it.
--   asked_ns, ended_ns  the first failed poll, and the last or the partition's becoming ready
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
    enter_ns + offset_ns AS entered_ns,
    least(ready_ns, last_poll_ns) AS ended_ns,
    CASE
      WHEN event <> 'not_arrived' AND NOT is_poll(call) THEN greatest(least(ready_ns - offset_ns, exit_ns) - enter_ns, 0)
      ELSE 0
    END AS in_call_ns
  FROM clocks
  JOIN candidates AS c ON c.rank = clocks.rank
  JOIN mpi_events AS e ON e.rank = c.rank AND e.thread = c.thread AND e.seq = c.seq
),
polled AS (
  SELECT
    t.*,
    CASE
      WHEN ended_ns > first_poll_ns AND b.seq IS NOT NULL
      THEN floor((ended_ns - first_poll_ns) * least((duration_ns - useful_ns)::DOUBLE / (last_poll_ns - first_poll_ns), 1.0))::BIGINT
      ELSE 0
    END AS polled_ns
  FROM timed AS t
  LEFT JOIN bursts AS b ON b.rank = t.rank AND b.thread = t.thread AND b.next_call_seq = t.seq
)
SELECT
  rank, thread, seq, 'late_partition' AS kind,
  CASE WHEN in_call_ns > 0 THEN entered_ns ELSE ended_ns END - polled_ns AS begin_ns,
  wait_ns, polled_ns, cause_rank, cause_thread, cause_call_seq, cause_partition, first_poll_ns AS asked_ns, ended_ns
FROM (SELECT *, polled_ns + in_call_ns AS wait_ns FROM polled)
-- Holding back is inferred, so it is blamed only where the poll's own partitions explain next to nothing.
QUALIFY NOT is_held
  OR wait_ns / 10 > coalesce(max(CASE WHEN NOT is_held THEN wait_ns END) OVER (PARTITION BY rank, thread, seq, transfer), 0)
