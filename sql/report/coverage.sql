-- The share of the base's bursts and time that each run matched, estimated and left missing, and the same for `merged`.
--
-- Input: `validation`.
SELECT
  CASE kind WHEN 'method' THEN run END AS run,
  CASE
    WHEN kind = 'origin' THEN method
    WHEN method = 'estimate' THEN 'estimated'
    WHEN method = 'none' THEN 'missing'
    ELSE 'matched'
  END AS origin,
  sum(burst_share) AS bursts,
  sum(time_share) AS time
FROM validation
WHERE kind <> 'counter'
GROUP BY 1, 2
ORDER BY 1 NULLS FIRST, 2
