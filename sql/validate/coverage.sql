-- The coverage rows of `validation`, as `validate` prints them.
SELECT
  CASE kind WHEN 'origin' THEN '(merged)' ELSE run END AS run,
  method,
  round(100 * burst_share, 2) AS "bursts_%",
  round(100 * time_share, 2) AS "time_%",
  round(confidence, 3) AS confidence
FROM validation
WHERE kind <> 'counter'
ORDER BY kind DESC, 1, burst_share DESC, method
