-- The ten largest sums of waiting in each run, by kind, waiting rank and causing rank.
SELECT run, kind, rank, cause_rank, count(*) AS calls, sum(wait_ns) AS wait_ns
FROM wait_states
GROUP BY run, kind, rank, cause_rank
QUALIFY row_number() OVER (PARTITION BY run ORDER BY sum(wait_states.wait_ns) DESC, kind, rank, cause_rank) <= 10
ORDER BY run, wait_ns DESC, kind, rank, cause_rank
