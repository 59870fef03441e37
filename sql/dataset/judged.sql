-- Gives each merged burst the first filter that keeps it out of a training set, if any does.
--
-- Input:  `candidates`: `merged` with floats for counts and times, the `target`, and `is_wanted` from --where.
--         $min_duration_ns, $min_confidence and $keep_estimated.
-- Result: the candidates, with `dropped_by`. docs/training.md lists its values.
SELECT
  *,
  CASE
    -- In burst mode no burst has a call on either side, and none of them is start-up.
    WHEN (prev_call IS NULL) <> (next_call IS NULL) OR next_call LIKE 'MPI\_Init%' OR prev_call = 'MPI_Finalize'
      THEN 'startup_shutdown'
    WHEN duration_ns < $min_duration_ns THEN 'min_duration'
    WHEN is_wanted IS NOT TRUE THEN 'where'
    WHEN {{sum_of_values}} IS NULL THEN 'missing'
    WHEN origin = 'estimated' AND NOT $keep_estimated THEN 'estimated'
    WHEN confidence < $min_confidence THEN 'min_confidence'
    WHEN isnan({{sum_of_values}}) OR abs({{sum_of_values}}) > 1e300 THEN 'not_finite'
  END AS dropped_by
FROM candidates
