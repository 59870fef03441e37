-- Each hot loop's verdict, and the most that the run could gain there: the loop's share of the time, times the most
-- that a variant may save of it. Without a verdict the variants are in doubt, and give no gain.
--
-- Input:  `bottlenecks` and `loop_variants` of one run.
-- Result: a row for each loop, the hottest first.
--   place, time_share, verdict, reason, no_arithmetic, no_memory
--   judged_share                                   `time_share`, where there is a verdict
--   blocking_gain, division_gain, reduction_gain   as shares of the run
WITH saturations AS (
  SELECT
    module,
    address,
    max(saturation) FILTER (WHERE variant = 'no_arithmetic') AS no_arithmetic,
    max(saturation) FILTER (WHERE variant = 'no_memory') AS no_memory,
    max(least(saturation_low, 1.0)) FILTER (WHERE variant = 'in_l1' AND saturation IS NOT NULL) AS in_l1,
    max(least(saturation_low, 1.0)) FILTER (WHERE variant = 'no_division' AND saturation IS NOT NULL) AS no_division,
    max(least(saturation_low, 1.0)) FILTER (WHERE variant = 'no_reduction' AND saturation IS NOT NULL) AS no_reduction
  FROM loop_variants
  GROUP BY module, address
),
loops AS (
  SELECT
    *,
    coalesce(file || ':' || line, module || '+0x' || to_hex(address)) AS location,
    CASE WHEN verdict <> 'unknown' THEN time_share END AS judged_share
  FROM bottlenecks
)
SELECT
  coalesce(l.function || ' (' || location || ')', location) AS place,
  time_share,
  judged_share,
  verdict,
  reason,
  no_arithmetic,
  no_memory,
  judged_share * (1 - in_l1) AS blocking_gain,
  judged_share * (1 - no_division) AS division_gain,
  judged_share * (1 - no_reduction) AS reduction_gain
FROM loops AS l
JOIN saturations AS s ON s.module = l.module AND s.address = l.address
ORDER BY time_share DESC, l.address
