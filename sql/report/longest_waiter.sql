-- The rank that waits most, and the rank that it waits for most. Of several that tie, it is the first.
--
-- Result: rank, total_ns, cause_rank, wait_ns, tied_ranks and tied_causes
--
-- `tied_ranks` counts the ranks that wait so long, and `tied_causes` those that this one waits for so long.
WITH by_cause AS (
  SELECT rank, cause_rank, sum(wait_ns) AS wait_ns FROM wait_states GROUP BY rank, cause_rank
),
by_rank AS (
  SELECT rank, sum(wait_ns) AS total_ns FROM by_cause GROUP BY rank
),
longest AS (
  SELECT rank, total_ns, count(*) OVER (PARTITION BY total_ns) AS tied_ranks
  FROM by_rank
  ORDER BY total_ns DESC, rank
  LIMIT 1
)
SELECT l.rank, total_ns, cause_rank, wait_ns, tied_ranks, count(*) OVER (PARTITION BY wait_ns) AS tied_causes
FROM longest AS l
JOIN by_cause AS c ON c.rank = l.rank
ORDER BY wait_ns DESC, cause_rank
LIMIT 1
