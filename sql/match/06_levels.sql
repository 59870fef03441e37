-- Where no counter of work is shared, asks whether a site took as long in both runs.
--
-- A clock can confirm which bursts are twins, but not that they did as much work: more work looks like a slower machine.
-- So the further the levels lie apart, the less the values can be trusted.
--
-- Input:  `clock_readings`: for a sample of each such cohort's pairs (see 08_evidence.sql), the logs of the `own` and the
--         `twin` reading of cycles, or else of the time. `slack` is what runs of the same work commonly differ by.
--         `value` is the base's time that a pair stands for.
-- Result: for each cohort
--   same_amount  the chance that both runs did as much work. It is a half at twice the difference that is allowed.
--
-- $margin = 2             standard errors, taken off a difference that may be luck
-- $most = 0.5             of the pairs, or of the time
-- $site_slacks = 3        caches and neighbours shift one site more than they do a whole run
WITH moments AS (
  SELECT
    cohort, count(*) AS pairs, sum(value) AS time_ns, max(slack) AS slack,
    avg(twin - own) AS shift, var_pop(twin - own) AS variance
  FROM clock_readings
  GROUP BY cohort
),
errors AS (
  -- A few pairs do not show their own scatter, so that of the whole unit counts as one more.
  SELECT *, (pairs * variance + total(0, pairs * variance) OVER () / total(0, pairs) OVER ()) / pairs AS scatter
  FROM moments
),
shifts AS (
  SELECT *, (abs(shift) - $margin * sqrt(scatter / pairs)) / slack AS slacks FROM errors
),
compared AS (
  SELECT
    *,
    total(hash(shift > 0), pairs * (slacks > 1)::INT) OVER () >= $most * total(0, pairs) OVER ()
      OR total(hash(shift > 0), time_ns * (slacks > 1)::INT) OVER () > $most * total(0, time_ns) OVER () AS is_common
  FROM shifts
),
excesses AS (
  SELECT cohort, greatest(slacks / CASE WHEN is_common THEN 1 ELSE $site_slacks END - 1, 0) AS excess FROM compared
)
SELECT cohort, 1 / (1 + excess * excess) AS same_amount
FROM excesses
