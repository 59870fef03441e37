-- Pairs each burst of a run with the previous one that has its signature. A counter that agrees in these pairs
-- measures the work, and one that does not is noisy.
--
-- Input:  `sample`, bursts of one run, numbered by `id`. Where `proof` is a counter, only pairs that are equal in it
--         are kept: they surely did the same work.
-- Result: id and twin.
WITH repeats AS (
  SELECT id, lag(id) OVER (PARTITION BY hash(rank, thread, signature, failed_polls, proof) ORDER BY id) AS twin
  FROM sample
)
SELECT id, twin FROM repeats WHERE twin IS NOT NULL ORDER BY id
