-- The ten sites of each run that wait longest, by the innermost frame.
WITH placed AS (
  SELECT w.run, w.kind, e.call, e.site, wait_ns
  FROM wait_states AS w
  JOIN mpi_events AS e ON e.rank = w.rank AND e.thread = w.thread AND e.seq = w.seq AND e.run = w.run
  UNION ALL
  SELECT w.run, w.kind, b.next_call, b.next_site, wait_ns
  FROM wait_states AS w
  JOIN bursts AS b ON b.rank = w.rank AND b.thread = w.thread AND b.seq = w.burst_seq AND b.run = w.run
  WHERE w.burst_seq IS NOT NULL
),
sums AS (
  SELECT run, kind, call, split_part(site, ' < ', 1) AS site, count(*) AS calls, sum(wait_ns) AS wait_ns FROM placed GROUP BY 1, 2, 3, 4
)
SELECT * FROM sums
QUALIFY row_number() OVER (PARTITION BY run ORDER BY wait_ns DESC, kind, call, site) <= 10
ORDER BY run, wait_ns DESC, kind, call, site
