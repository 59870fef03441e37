-- readings: every run's reading of every counter in each burst of the base. Estimates are no readings.
--
-- Example: SELECT counter, run, sum(value) FROM readings WHERE confidence >= 0.9 GROUP BY counter, run
--
-- Input:  `twins`, and `recorded`: each run's counters with their places. {{values}} picks the counter of a place.
-- Result: rank, thread, seq, counter (its column), run, value, confidence.
WITH all_values AS (
  SELECT t.rank, t.thread, t.seq, r.counter, t.run, CASE r.place {{values}} END AS value, t.confidence
  FROM recorded AS r
  JOIN twins AS t ON t.run = r.run
)
SELECT * FROM all_values WHERE value IS NOT NULL
