-- Calls a row `estimated` also where its origin is `missing`: beside the value that it lacks, it may hold an estimate.
--
-- Input: `windowed`, `matches` and `substitutes`.
WITH estimates AS (
  SELECT rank, thread, seq FROM matches WHERE method = 'estimate'
  UNION
  SELECT rank, thread, seq FROM substitutes WHERE origin = 'estimated'
)
SELECT w.* REPLACE (CASE WHEN origin = 'missing' AND e.seq IS NOT NULL THEN 'estimated' ELSE origin::VARCHAR END AS origin)
FROM estimates AS e
RIGHT JOIN windowed AS w ON w.rank = e.rank AND w.thread = e.thread AND w.seq = e.seq
