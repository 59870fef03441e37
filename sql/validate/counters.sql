-- The counter rows of `validation`, as `validate` prints them. The base is left out: it is what others are held against.
SELECT
  counter,
  run,
  round(100 * held_out_error, 2) AS "held_out_error_%",
  round(100 * floor, 2) AS "floor_%",
  round(correlation, 3) AS correlation,
  round(100 * drift, 2) + 0 AS "drift_%",
  verdict
FROM validation
WHERE kind = 'counter' AND run <> $base
ORDER BY counter, run
