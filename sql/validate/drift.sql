-- Compares each counter's total in `merged` with its total in each run that recorded it.
--
-- Input:  `in_merged` and `in_runs`: for each run and counter, its `bursts` between calls, how many of those have
--         `readings`, and their `total`.
-- Result: run, counter, drift. A run that rotated its counter sets has no total, so its drift is NULL.
--
-- $whole = 0.9            the share of the bursts that make a total
SELECT
  own.run::VARCHAR AS run,
  own.counter::VARCHAR AS counter,
  CASE WHEN own.readings >= $whole * own.bursts THEN in_merged.total / nullif(own.total, 0) - 1 END AS drift
FROM in_merged
JOIN in_runs AS own ON own.counter = in_merged.counter
WHERE own.readings > 0
