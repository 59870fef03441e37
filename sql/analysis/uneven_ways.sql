-- The ways that the ranks take unequally often. A way leads from one call to the next, and goes by both and their sites.
--
-- Input:  `sited`, the bursts of a whole run of $ranks ranks.
-- Result: a row for each way and each rank that takes it, the way with the most time first
--   way, prev_call, prev_site, next_call, next_site, rank, bursts
--   burst_ns, begin_ns, end_ns  the useful time, the beginning and the end of the way's mean burst
--
-- $max_ways = 500  each is compared with every other
WITH per_rank AS (
  SELECT
    prev_call, prev_site, next_call, next_site, rank,
    count(*) AS bursts,
    sum(useful_ns::DOUBLE) AS useful_ns, sum(begin_ns::DOUBLE) AS begin_ns, sum(end_ns::DOUBLE) AS end_ns
  FROM sited
  GROUP BY prev_call, prev_site, next_call, next_site, rank
),
uneven AS (
  SELECT
    way, prev_call, prev_site, next_call, next_site, rank, bursts,
    sum(useful_ns) OVER same_way AS total_ns,
    sum(useful_ns) OVER same_way / sum(bursts) OVER same_way AS burst_ns,
    sum(begin_ns) OVER same_way / sum(bursts) OVER same_way AS begin_ns,
    sum(end_ns) OVER same_way / sum(bursts) OVER same_way AS end_ns,
    max(bursts) OVER same_way * $ranks - sum(bursts) OVER same_way AS lacking
  FROM (SELECT *, hash(prev_call, prev_site, next_call, next_site) AS way FROM per_rank)
  WINDOW same_way AS (PARTITION BY way)
)
SELECT way, prev_call, prev_site, next_call, next_site, rank, bursts, burst_ns, begin_ns, end_ns
FROM uneven
WHERE lacking > 0
QUALIFY dense_rank() OVER (ORDER BY total_ns DESC, way) <= $max_ways
ORDER BY total_ns DESC, way, rank
