-- The point-to-point traffic of one run between groups of $group ranks. Each round of a partitioned send is a message.
-- The $rows heaviest pairs are listed, of the messages that are sent from $from_ns to $to_ns.
-- `tied_pairs` counts the pairs with as many bytes, or where those are unknown with as many messages.
WITH sent AS (
  SELECT src_rank, dst_rank, bytes FROM messages WHERE run = $run AND coalesce(send_ns, recv_ns, $from_ns) BETWEEN $from_ns AND $to_ns
  UNION ALL
  SELECT rank, peer, bytes FROM partition_events WHERE run = $run AND event = 'send_complete' AND time_ns BETWEEN $from_ns AND $to_ns
),
pairs AS (
  SELECT src_rank / $group AS sender, dst_rank / $group AS receiver, count(*) AS messages, sum(bytes::DOUBLE) AS bytes
  FROM sent
  WHERE src_rank IS NOT NULL AND dst_rank IS NOT NULL
  GROUP BY 1, 2
)
SELECT *, count(*) OVER (PARTITION BY bytes, CASE WHEN bytes IS NULL THEN messages END) AS tied_pairs
FROM pairs
ORDER BY bytes DESC NULLS LAST, messages DESC, 1, 2
LIMIT $rows
