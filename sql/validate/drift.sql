-- Compares one counter's total in `merged` with its total in each run that recorded it, start-up and
-- shut-down aside.
--
-- Result: run, counter, drift. A run that rotated its counter sets has no total, so its drift is NULL.
WITH recorded AS (
  SELECT run, CASE WHEN count({{counter}}) >= 0.9 * count(*) THEN sum({{counter}}::DOUBLE) END AS total
  FROM bursts
  WHERE (prev_call IS NULL) = (next_call IS NULL)
  GROUP BY run
  HAVING count({{counter}}) > 0
)
SELECT
  run::VARCHAR AS run,
  $counter::VARCHAR AS counter,
  (SELECT sum({{counter}}::DOUBLE) FROM merged WHERE (prev_call IS NULL) = (next_call IS NULL))
    / nullif(total, 0) - 1 AS drift
FROM recorded
