-- The point-to-point traffic of one run between groups of $group ranks. Each round of a partitioned send is a message.
WITH sent AS (
  SELECT src_rank, dst_rank, bytes FROM messages WHERE run = $run
  UNION ALL
  SELECT rank, peer, bytes FROM partition_events WHERE run = $run AND event = 'send_complete'
)
SELECT src_rank / $group AS sender, dst_rank / $group AS receiver, count(*) AS messages, sum(bytes::DOUBLE) AS bytes
FROM sent
WHERE src_rank IS NOT NULL AND dst_rank IS NOT NULL
GROUP BY 1, 2
ORDER BY 1, 2
