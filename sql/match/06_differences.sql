-- Where a counter of work differs between twins, says whether the work did too, or only the counter.
--
-- If the work differed, the twin's values are high where its reading is the higher of the two. If the counter spins or
-- is noisy, they do not care. And if one run's readings are the higher throughout, it had more work.
--
-- Input:  `comparisons`: for a sample of each cohort's pairs (see 08_evidence.sql) and each `measure`, the logs of the
--         `own` and the `twin` reading, and of the twin's `value`. `slack` is the measure's harmless difference.
-- Result: for each cohort and measure
--   real_odds    the log of how much likelier the differences are if they are of the work than if they are noise
--   log_factor   the log of the twins' common factor, or NULL if there is none
--
-- $spin_spread = 0.15     logs of ratios that scatter more are no common factor, unless the values follow them
-- $min_variance = 0.001   of the values, so that a few equal ones prove nothing
WITH moments AS (
  SELECT
    cohort,
    measure,
    count(*) AS pairs,
    max(slack) AS slack,
    avg(twin - own) AS shift,
    var_pop(twin - own) AS difference_variance,
    var_pop(value - (twin + own) / 2) + $min_variance AS value_variance,
    covar_pop(twin - own, value - (twin + own) / 2) AS covariance
  FROM comparisons
  GROUP BY cohort, measure
),
tested AS (
  -- Twice the covariance over the variance is a slope of 1 for work and 0 for noise. This weighs the two.
  SELECT *, pairs * (4 * covariance - difference_variance) / (8 * value_variance) AS real_odds FROM moments
)
SELECT
  cohort,
  measure,
  CASE WHEN sqrt(difference_variance) > slack THEN real_odds ELSE 0 END AS real_odds,
  CASE
    WHEN sqrt(difference_variance) > $spin_spread AND 4 * covariance < -difference_variance THEN NULL
    WHEN abs(shift) > slack AND abs(shift) > sqrt(difference_variance) THEN shift
  END AS log_factor
FROM tested
ORDER BY cohort, measure
