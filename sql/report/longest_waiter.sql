-- The rank that waits most, and the rank that it waits for most.
--
-- Result: rank, total_ns, cause_rank and wait_ns.
SELECT rank, sum(sum(wait_ns)) OVER (PARTITION BY rank) AS total_ns, cause_rank, sum(wait_ns) AS wait_ns
FROM wait_states
GROUP BY rank, cause_rank
ORDER BY total_ns DESC, rank, wait_ns DESC, cause_rank
LIMIT 1
