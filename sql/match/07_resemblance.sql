-- Asks whether twins resemble each other more than strangers do, in time and in each shared counter.
--
-- A pair is held against a stranger: another pair of its site, whose twin has other values. The `near` stranger is the
-- pair before it that a stage could mistake it for, and the `far` one is from anywhere. Only the signs of the steps
-- from stranger to pair count, so neither outliers nor a slower machine matter. If the pairs are right, the base's
-- steps follow the twins' values as well as the twins' own steps do, however noisy the measure is.
--
-- Input:  `steps`: cohort, is_far, measure, is_counter, and the steps in the logs of the `own` and the `twin` reading
--         and of the twin's `value`.
-- Result: for each cohort, by its near strangers
--   proven         the share of its pairs that must be right, to resemble each other as they do
--   is_confirmed   a counter, and not only the time, proves most of them
--   right_odds     the log of how much likelier the steps are if all pairs are right than if not
--   lack, lack_variance  how much less the base's steps follow the values, for pooling with other cohorts
--   any_odds       the same for all against none, by strangers near or far
--   is_refuted     a measure follows the values closely in the other run, and not in the base
--   is_refuted_far the same by the far strangers, which catch what changes slowly or differs by rank
--
-- $margin = 1.5           standard errors, taken off a resemblance that may be luck
-- $most = 0.5             of the pairs
-- $close = 0.4            the rank correlation at which a measure follows the values closely
-- $min_step = 0.15        a measure whose log varies less may only share the values' noise
-- $shortfall = 0.3        of that correlation, which the base must lack
-- $significant = 4        standard errors
WITH signs AS (
  SELECT
    *,
    signum(own) * signum(twin) AS together,
    signum(twin) * signum(value) AS within,
    signum(own) * signum(value) AS across
  FROM steps
),
sums AS (
  SELECT
    cohort,
    is_far,
    is_counter,
    count(*)::DOUBLE AS pairs,
    avg(abs(twin)) AS step,
    sum(together) AS together,
    sum(within) AS within,
    sum(across) AS across,
    sqrt(sum(across * across) + 1) AS across_error,
    sqrt(sum((within - across) * (within - across)) + 1) AS lack_error
  FROM signs
  GROUP BY cohort, is_far, measure, is_counter
),
tested AS (
  SELECT
    *,
    greatest(together - $margin * sqrt(pairs - together * together / pairs + 1), 0) / pairs AS proven,
    -- In standard errors: how far the base is from all pairs being right, and from none being so.
    least(greatest(within - across, 0) / lack_error, 10) AS from_all,
    least(greatest(across, 0) / across_error, 10) AS from_none,
    -- That some share is right fits any steps, and so is worth the less the more exactly they are known.
    least(2.5 * lack_error / greatest(within, 1), 1) AS some_fit
  FROM sums
),
judged AS (
  SELECT
    *,
    -from_all * from_all / 2 - ln((exp(-from_none * from_none / 2) + some_fit) / 2) AS right_odds,
    (from_none * from_none - from_all * from_all) / 2 AS any_odds,
    within >= $close * pairs AND step >= $min_step AND within - across >= $shortfall * within
      AND from_all >= $significant AS is_refuted
  FROM tested
)
SELECT
  cohort,
  max(CASE WHEN NOT is_far THEN proven END) AS proven,
  bool_or(NOT is_far AND is_counter AND proven >= $most) AS is_confirmed,
  -- The measure that speaks most for the pairs, and the one that speaks most against them.
  max(CASE WHEN is_far THEN 0 ELSE greatest(right_odds, 0) END)
    + min(CASE WHEN is_far THEN 0 ELSE least(right_odds, 0) END) AS right_odds,
  avg(CASE WHEN NOT is_far THEN within - across END) AS lack,
  avg(CASE WHEN NOT is_far THEN lack_error * lack_error END) AS lack_variance,
  max(greatest(any_odds, 0)) + min(least(any_odds, 0)) AS any_odds,
  bool_or(is_refuted AND NOT is_far) AS is_refuted,
  bool_or(is_refuted AND is_far) AS is_refuted_far
FROM judged
GROUP BY cohort
