-- Compares one counter's total in `merged` with its total in each run that recorded it.
--
-- Input:  `merged_totals` and `bursts_totals`, from totals.sql, and the names of the `merged_runs`.
-- Result: run, counter, drift. A run that rotated its counter sets has no total, so its drift is NULL.
SELECT
  run,
  $counter::VARCHAR AS counter,
  CASE WHEN {{count}} >= 0.9 * bursts THEN (SELECT max({{sum}}) FROM merged_totals) / nullif({{sum}}, 0) - 1 END AS drift
FROM bursts_totals
WHERE {{count}} > 0 AND run IN (SELECT run FROM merged_runs)
