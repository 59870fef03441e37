-- The ten partitions of each run that were waited for longest.
WITH sums AS (
  SELECT run, rank, cause_rank, cause_partition, count(*) AS calls, sum(wait_ns) AS wait_ns
  FROM wait_states
  WHERE kind = 'late_partition'
  GROUP BY 1, 2, 3, 4
)
SELECT * FROM sums
QUALIFY row_number() OVER (PARTITION BY run ORDER BY wait_ns DESC, rank, cause_rank, cause_partition) <= 10
ORDER BY run, wait_ns DESC, rank, cause_rank, cause_partition
