-- Gives each merged burst the first filter that keeps it out of a training set, if any does.
--
-- Input:  `windowed`: `merged` with floats for counts and times, the `target`, and `is_wanted` from --where.
--         $min_duration_ns, $min_confidence and $keep_estimated.
-- Result: those rows, with `dropped_by`. docs/training.md lists its values.
SELECT
  *,
  CASE
    WHEN NOT is_between_calls(prev_call, next_call) OR is_init(next_call) OR is_finalize(prev_call) THEN 'startup_shutdown'
    WHEN duration_ns < $min_duration_ns THEN 'min_duration'
    WHEN is_wanted IS NOT TRUE THEN 'where'
    WHEN {{sum_of_values}} IS NULL THEN 'missing'
    WHEN origin = 'estimated' AND NOT $keep_estimated THEN 'estimated'
    WHEN confidence < $min_confidence THEN 'min_confidence'
    WHEN isnan({{sum_of_values}}) OR abs({{sum_of_values}}) > 1e300 THEN 'not_finite'
  END AS dropped_by
FROM windowed
