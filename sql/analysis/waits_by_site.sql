-- The ten sites of each run that wait longest, by the innermost frame.
WITH sums AS (
  SELECT w.run, w.kind, e.call, split_part(e.site, ' < ', 1) AS site, count(*) AS calls, sum(wait_ns) AS wait_ns
  FROM wait_states AS w
  JOIN mpi_events AS e ON e.rank = w.rank AND e.thread = w.thread AND e.seq = w.seq AND e.run = w.run
  GROUP BY 1, 2, 3, 4
)
SELECT * FROM sums
QUALIFY row_number() OVER (PARTITION BY run ORDER BY wait_ns DESC, kind, call, site) <= 10
ORDER BY run, wait_ns DESC, kind, call, site
