-- Pairs the two sides of each partitioned transfer. MPI matches such requests once, in the order of their set-up, and
-- then each start of one meets the same start of the other.
--
-- Input:  `partition_events` of one run, and `clocks`.
-- Result: the events between a start and its completion, on corrected clocks, with
--   transfer  the same on both sides
--   sent_in, received_in  the number of partitions on each side; NULL if the trace lacks that side
WITH requests AS (
  SELECT
    rank,
    request,
    hash(
      CASE event WHEN 'send_init' THEN rank ELSE peer END,
      CASE event WHEN 'send_init' THEN peer ELSE rank END,
      communicator,
      tag,
      row_number() OVER (PARTITION BY rank, event, peer, communicator, tag ORDER BY request)::BIGINT
    ) AS channel
  FROM partition_events
  WHERE event IN ('send_init', 'recv_init')
),
placed AS (
  SELECT e.rank, thread, seq, event, partition, partitions, time_ns + offset_ns AS time_ns, hash(channel, round) AS transfer
  FROM clocks
  JOIN requests ON requests.rank = clocks.rank
  JOIN partition_events AS e ON e.rank = requests.rank AND e.request = requests.request
  WHERE event IN ('ready', 'arrived', 'not_arrived', 'recv_complete') AND partitions > 0
)
SELECT
  rank, thread, seq, event, partition, time_ns, transfer,
  max(CASE WHEN event = 'ready' THEN partitions END) OVER (PARTITION BY transfer) AS sent_in,
  max(CASE WHEN event <> 'ready' THEN partitions END) OVER (PARTITION BY transfer) AS received_in
FROM placed
