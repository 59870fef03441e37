-- Each hot loop's verdict, and the most that the run could gain there: the loop's share of the run, times the most
-- that a variant may save of it. Without a verdict the variants are in doubt, and give no gain.
--
-- Input:  `bottlenecks` and `loop_variants` of one run.
-- Result: a row for each loop, the hottest first.
--   function, location, time_share, verdict, reason, no_arithmetic, no_memory, description
--   figures                                        those two in words, with their intervals
--   judged_share                                   `time_share`, where there is a verdict
--   blocking_gain, division_gain, reduction_gain   as shares of the run's length
WITH savings AS (
  SELECT
    *,
    CASE WHEN saturation_low >= 1 THEN 0 ELSE 1 - saturation_low END AS saving,
    round(saturation, 2) || ' (' || round(saturation_low, 2) || ' to ' || round(saturation_high, 2) || ')' AS in_words
  FROM loop_variants
),
variants AS (
  SELECT
    module,
    address,
    max(saturation) FILTER (WHERE variant = 'no_arithmetic') AS no_arithmetic,
    max(saturation) FILTER (WHERE variant = 'no_memory') AS no_memory,
    max(in_words) FILTER (WHERE variant = 'no_arithmetic') || ' of its time without arithmetic' AS without_arithmetic,
    max(in_words) FILTER (WHERE variant = 'no_memory') || ' without loads and stores' AS without_memory,
    max(saturation_high) FILTER (WHERE variant = 'no_arithmetic') AS most_of_memory,
    max(saving) FILTER (WHERE variant = 'in_l1') AS in_l1,
    max(saving) FILTER (WHERE variant = 'no_division') AS no_division,
    max(saving) FILTER (WHERE variant = 'no_reduction') AS no_reduction
  FROM savings
  GROUP BY module, address
),
loops AS (
  SELECT
    *,
    coalesce(file || ':' || line, module || '+0x' || to_hex(address)) AS location,
    CASE WHEN verdict <> 'unknown' THEN time_share END AS judged_share,
    CASE WHEN verdict <> 'unknown' THEN run_share END AS at_stake
  FROM bottlenecks
)
SELECT
  l.function,
  location,
  time_share,
  judged_share,
  verdict,
  reason,
  no_arithmetic,
  no_memory,
  description,
  nullif(concat_ws(', ', without_arithmetic, without_memory), '') AS figures,
  -- Cache misses cannot cost more than the loop takes with nothing but its loads and stores.
  at_stake * CASE WHEN in_l1 > most_of_memory THEN most_of_memory ELSE in_l1 END AS blocking_gain,
  at_stake * no_division AS division_gain,
  at_stake * no_reduction AS reduction_gain
FROM loops AS l
JOIN variants AS v ON v.module = l.module AND v.address = l.address
ORDER BY time_share DESC, l.address
