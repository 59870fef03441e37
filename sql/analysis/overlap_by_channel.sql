-- The ten channels of each run with the most possible overlap.
WITH sums AS (
  SELECT
    o.run, rank, peer, tag, partitions, count(*) AS transfers, sum(overlap_ns) AS overlap_ns, max(overlap_ns) AS longest_ns
  FROM partition_overlap AS o
  JOIN analysed ON analysed.run = o.run
  GROUP BY 1, 2, 3, 4, 5
)
SELECT * FROM sums
QUALIFY row_number() OVER (PARTITION BY run ORDER BY overlap_ns DESC, rank, peer, tag, partitions) <= 10
ORDER BY run, overlap_ns DESC, rank, peer, tag, partitions
