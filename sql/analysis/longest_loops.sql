-- What `patterns` prints: each thread's main loop, or else the one that covers the most bursts, with threads that agree in one row.
WITH longest AS (
  SELECT *, count(*) OVER (PARTITION BY run, rank, thread) AS loops
  FROM patterns
  QUALIFY row_number() OVER (PARTITION BY run, rank, thread ORDER BY is_main DESC, length * iterations DESC, first_seq) = 1
)
SELECT run, count(*) AS threads, min(rank) AS first_rank, min(first_seq) AS first_seq, length, iterations, max(loops) AS all_loops
FROM longest
GROUP BY run, length, iterations
ORDER BY run, threads DESC, first_rank, length, iterations
