-- partition_overlap: the overlap on offer in each partitioned send, from its first partition made ready to its last.
-- For so long the transfer could run beside the sender's computation.
--
-- Example: SELECT rank, tag, avg(overlap_ns) FROM partition_overlap GROUP BY rank, tag
--
-- Result: run, rank, request, round, peer, tag, partitions, bytes, overlap_ns, and last_partition, which came last.
SELECT
  run, rank, request, round, peer, tag, partitions, bytes,
  max(time_ns) - min(time_ns) AS overlap_ns,
  last_value(partition ORDER BY time_ns, partition) AS last_partition
FROM partition_events
WHERE event = 'ready'
GROUP BY run, rank, request, round, peer, tag, partitions, bytes
