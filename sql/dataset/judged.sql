-- Gives each burst the first filter that keeps it out of a training set, if any does. The features can be a thousand
-- columns, and a plan's cost grows faster than its width, so `values.rs` computes and judges those.
--
-- Input:  `windowed`: the candidates inside the window. $min_duration_ns, $min_confidence, $keep_estimated, and
--         $has_target, which is false for a lake whose target is yet to be predicted.
-- Result: rank, thread, seq, next_site, origin, confidence, target, weight, dropped_by
--   begin_ns, useful_ns, iteration, is_main, cluster, prev_call, next_call, prev_site
--
-- `weight` is the useful time inside the window. docs/training.md lists the values of `dropped_by`.
SELECT
  rank,
  thread,
  seq,
  coalesce(next_site, '')::VARCHAR AS next_site,
  origin::VARCHAR AS origin,
  confidence,
  "#target" AS target,
  useful_ns * "#part" AS weight,
  begin_ns::BIGINT AS begin_ns,
  useful_ns,
  "#iteration" AS iteration,
  "#is_main" AS is_main,
  "#cluster" AS cluster,
  prev_call::VARCHAR AS prev_call,
  next_call::VARCHAR AS next_call,
  prev_site::VARCHAR AS prev_site,
  CASE
    WHEN NOT is_between_calls(prev_call, next_call) OR is_init(next_call) OR is_finalize(prev_call) THEN 'startup_shutdown'
    WHEN duration_ns < $min_duration_ns THEN 'min_duration'
    WHEN "#is_wanted" IS NOT TRUE THEN 'where'
    WHEN "#target" IS NULL AND $has_target THEN 'missing'
    WHEN origin = 'estimated' AND NOT $keep_estimated THEN 'estimated'
    WHEN confidence < $min_confidence THEN 'min_confidence'
    WHEN isnan("#target") OR abs("#target") > $largest THEN 'not_finite'
  END AS dropped_by
FROM windowed
ORDER BY rank, thread, seq
