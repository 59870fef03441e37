-- validation: how far the merged counters can be trusted. All shares and errors are fractions.
--
-- Example: SELECT counter, held_out_error, floor, verdict FROM validation WHERE kind = 'counter'
--
-- Input:  `held_out` and `drifts`, from sql/validate/. The `outvoted` runs and the `disputed` counters.
--         $max_noise: of a counter that repeats.
-- Result: three kinds of row
--   'origin'   for each `origin` of merged, in `method`: burst_share, time_share and confidence, weighted by time
--   'method'   the same for each run and method of matches
--   'counter'  for each run and counter: held_out_error, correlation, within_5_percent, floor, drift and verdict
--
-- $max_error = 0.05       of a total, and of single bursts beyond their noise
WITH between_calls AS (
  SELECT * FROM merged WHERE is_between_calls(prev_call, next_call)
),
sources AS (
  SELECT 'origin' AS kind, run, origin AS method, useful_ns, confidence FROM between_calls
  UNION ALL
  SELECT 'method', matches.run, method, useful_ns, matches.confidence
  FROM between_calls
  JOIN matches USING (rank, thread, seq)
),
totals AS (
  SELECT kind, run, method, count(*) AS bursts, sum(useful_ns::DOUBLE) AS time, sum(useful_ns * confidence) AS sure_time
  FROM sources
  GROUP BY kind, run, method
),
coverage AS (
  SELECT
    kind,
    run,
    method,
    bursts::DOUBLE / sum(bursts) OVER (PARTITION BY kind, run) AS burst_share,
    time / nullif(sum(time) OVER (PARTITION BY kind, run), 0) AS time_share,
    sure_time / nullif(time, 0) AS confidence
  FROM totals
),
judged AS (
  SELECT
    'counter' AS kind,
    drifts.run,
    drifts.counter,
    held_out_error,
    correlation,
    within_5_percent,
    floor,
    drift,
    CASE
      WHEN outvoted.run IS NOT NULL THEN 'outvoted: this run differs from the others'
      WHEN disputed.counter IS NOT NULL THEN 'disputed: the runs disagree even in sums'
      WHEN floor > $max_noise THEN 'noisy: trust its averages, not single bursts'
      WHEN abs(drift) > $max_error THEN 'its total has drifted'
      WHEN held_out_error > coalesce(floor, 0) + $max_error THEN 'good where confidence is high'
      WHEN held_out_error IS NOT NULL THEN 'good per burst'
      WHEN drift IS NOT NULL THEN 'total agrees; no second reading to compare'
      ELSE 'nothing to compare it with'
    END AS verdict
  FROM drifts
  LEFT JOIN held_out ON held_out.run = drifts.run AND held_out.counter = drifts.counter
  LEFT JOIN disputed ON disputed.counter = drifts.counter
  LEFT JOIN outvoted ON outvoted.run = drifts.run
)
SELECT * FROM coverage
UNION ALL BY NAME
SELECT * FROM judged
