-- The ten largest estimates of each profile, by rank and call. Without $has_profile, no table is read.
WITH sums AS (
  SELECT p.run, kind, rank, call, sum(calls) AS calls, sum(total_ns) AS total_ns, sum(wait_ns) AS estimate_ns
  FROM wait_profile AS p
  JOIN analysed ON analysed.run = p.run
  WHERE $has_profile AND is_profile AND wait_ns > 0
  GROUP BY 1, 2, 3, 4
)
SELECT * FROM sums
QUALIFY row_number() OVER (PARTITION BY run ORDER BY estimate_ns DESC, kind, rank, call) <= 10
ORDER BY run, estimate_ns DESC, kind, rank, call
