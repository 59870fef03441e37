-- Sums up what speaks for and against the pairs of each cohort. A cohort is the pairs of one site whose anchors
--   'agree'       are equal
--   'contradict'  are equal, while another exact counter is not
--   'differ'      are not equal
--   'blind'       are unknown, or read 0 although there was work
--
-- Input:  `cohorts`, with their `site_key`, `state` and `pairs`; how many have a near stranger (`strangers`) and one
--         with the same anchor (`equal_strangers`); the share of far strangers with the same values (`far_alike`); and
--         of the near ones with other values, the share that the calls and messages tell from the pair (`told_apart`).
--         `is_counted`: a shared counter tells how much work its pairs did.
--         `differences`, `levels` and `resemblance`, from the stages before. $in_lockstep: the runs made the same calls.
--         $is_replay: they were made to, and a counter of work confirms it. $are_clocks: the lent values are clocks.
-- Result: for each cohort, in order
--   paired        the chance that a pair is the same piece of work
--   ceiling       the most that its confidence can be, however like its rivals the twin is
--   is_kept       its pairs stand, also those that the stages refused for their anchors
--   has_factor    the other run did more or less work at this site throughout
--   is_confirmed  a shared counter of work speaks for the pairs
--   is_refuted    something speaks against them
--
-- $doubt = 1              log-odds, before any evidence, that an exact counter differs because the work does
-- $blind_doubt = -2       the same for a counter that is not exact
-- $max_borrowed = 5       log-odds that other sites can add to those
-- $decisive = 2           log-odds at which a site counts as evidence for other sites
-- $untested = 0.05        the chance that pairs are right where nothing at all has been shown
-- $calls_trust = 6        log-odds that calls which differ with the work pin it down
-- $most_unproven = 0.9    what cannot be refuted is not yet proven
-- $luck = 1               standard errors
-- $telling = 0.02         the share of all pairs that the calls must tell apart, to say something of the run
-- $surely = 0.9           a chance that is acted on
-- $rare = 0.1             real counters take in an interrupt now and then, so fewer odd pairs than this are kept
-- $min_pairs = 8          that can show a common factor
-- $least = 0.02           a pair that is not the same work can still have the same values
WITH work AS (
  SELECT cohort, max(real_odds) AS most_real, min(real_odds) AS least_real, count(log_factor) > 0 AS differs_in_level
  FROM differences
  GROUP BY cohort
),
gathered AS (
  SELECT
    cohorts.*,
    state <> 'blind' AS is_anchored,
    -- Any one counter can show that the work differed.
    coalesce(CASE WHEN most_real > $decisive THEN most_real ELSE least_real END, 0) AS real_odds,
    coalesce(differs_in_level, FALSE) AS differs_in_level,
    coalesce(same_amount, 1) AS same_amount,
    coalesce(proven, 0) AS proven,
    coalesce(right_odds, 0) AS right_odds,
    coalesce(any_odds, 0) AS any_odds,
    CASE WHEN state = 'blind' AND NOT is_refuted THEN lack END AS lack,
    CASE WHEN state = 'blind' AND NOT is_refuted THEN lack_variance END AS lack_variance,
    coalesce(is_confirmed, FALSE) AS is_confirmed,
    coalesce(is_refuted, FALSE) AS is_refuted,
    coalesce(is_refuted_far, FALSE) AS is_refuted_far
  FROM cohorts
  LEFT JOIN work ON work.cohort = cohorts.cohort
  LEFT JOIN levels ON levels.cohort = cohorts.cohort
  LEFT JOIN resemblance ON resemblance.cohort = cohorts.cohort
),
pooled AS (
  SELECT
    *,
    CASE WHEN state = 'differ' THEN pairs ELSE 0 END AS differing,
    total(site_key, pairs * is_anchored::INT) OVER () AS site_anchored,
    total(site_key, pairs) OVER () AS site_pairs,
    total(site_key, strangers) OVER () AS site_strangers,
    total(site_key, equal_strangers) OVER () AS site_equal,
    total(0, pairs) OVER () AS all_pairs,
    total(0, strangers - equal_strangers) OVER () AS all_unequal,
    greatest(least(total(hash(state), real_odds) OVER () - real_odds, $max_borrowed), -$max_borrowed)
      AS real_odds_elsewhere,
    total(0, (any_odds >= 2 * $decisive OR proven >= 0.5)::INT) OVER () AS sites_for,
    total(0, (any_odds <= -$decisive)::INT) OVER () AS sites_against,
    -- In standard errors: a few wrong pairs at every site show only in the sum.
    least(greatest(total(0, lack) OVER () / sqrt(total(0, lack_variance) OVER () + 1) - $luck, 0), 10) AS all_lack,
    total(0, pairs * told_apart * (1 - far_alike)) OVER () >= $telling * total(0, pairs) OVER () AND NOT $in_lockstep
      AS calls_tell
  FROM gathered
),
weighed AS (
  SELECT
    *,
    total(site_key, differing) OVER () AS site_differing,
    total(0, differing) OVER () AS all_differing,
    least((total(0, differing) OVER () + 1 - $untested) / (all_unequal + 1), 1) AS wrong_elsewhere,
    -- The chance that the counters' differences are only noise.
    CASE
      WHEN state = 'agree' THEN 1
      WHEN differs_in_level THEN 0
      WHEN state = 'blind' AND real_odds = 0 THEN 1
      ELSE 1 / (1 + exp(CASE WHEN state = 'blind' THEN $blind_doubt ELSE $doubt END + real_odds + real_odds_elsewhere))
    END AS is_noise,
    -- The chance that all pairs are right. Where this site's steps say little, it is as at the other sites.
    1 / (1 + exp(
      ln((sites_against + 1 - $untested) / (sites_for + $untested))
      + CASE WHEN calls_tell THEN 0 ELSE all_lack * all_lack / 2 END
      - right_odds
    )) AS all_right
  FROM pooled
),
chances AS (
  SELECT
    *,
    proven + (1 - proven) * all_right * $most_unproven AS by_resemblance,
    CASE
      WHEN is_refuted OR is_refuted_far THEN 0
      -- The calls follow the work elsewhere, and these pairs are no chance. 10_confidence.sql judges each of them.
      WHEN calls_tell AND any_odds >= 2 * $decisive AND right_odds >= 0 THEN 1 / (1 + exp(-any_odds))
      ELSE told_apart / (1 + exp(-$calls_trust - any_odds))
    END AS by_calls,
    -- Wrong pairs differ in their anchors as often as strangers do, so the pairs that differ tell how many are wrong.
    least((site_differing + wrong_elsewhere) / (site_strangers - site_equal + 1), 1) AS wrong,
    (site_equal + site_strangers / (site_strangers + $min_pairs)) / (site_strangers + 1) AS equal_by_chance,
    -- In a replay the time is noisy and the calls are sure. The time still counts where it alone can tell: bursts with
    -- equal anchors have unlike values, which the replay's time follows and the base's does not at all. That says
    -- nothing of clocks, since they follow their own run's time through any noise.
    $is_replay AND state IN ('agree', 'blind')
      AND ($are_clocks OR is_counted AND NOT (is_refuted AND any_odds <= -2 * $decisive)) AS is_vouched_for
  FROM weighed
)
SELECT
  CASE
    WHEN is_vouched_for THEN 1
    WHEN state IN ('blind', 'differ') THEN by_calls + (1 - by_calls) * by_resemblance
    WHEN is_refuted THEN proven
    ELSE greatest(1 - wrong * equal_by_chance * site_anchored / (site_anchored - site_differing), proven)
  END AS paired,
  greatest(
    is_noise * same_amount * CASE WHEN is_refuted_far AND $in_lockstep AND NOT is_vouched_for THEN far_alike ELSE 1 END,
    $least
  ) AS ceiling,
  CASE
    WHEN state <> 'differ' THEN TRUE
    WHEN $in_lockstep THEN is_noise > $surely OR differing < $rare * site_pairs OR all_differing < $rare * all_pairs
    -- Here the calls alone are too little: the values must hardly vary, or the pairs be no chance.
    ELSE is_noise > $surely AND (far_alike > $surely OR (any_odds >= $decisive AND right_odds > -$decisive))
  END AS is_kept,
  differs_in_level AND pairs >= $min_pairs AND 2 * pairs >= site_pairs AS has_factor,
  is_counted AND CASE
    WHEN is_vouched_for THEN TRUE
    WHEN state IN ('agree', 'contradict') THEN NOT is_refuted
    ELSE is_confirmed
  END AS is_confirmed,
  is_noise < 0.5 OR NOT is_vouched_for AND (is_refuted OR is_refuted_far OR any_odds <= -2 * $decisive) AS is_refuted
FROM chances
ORDER BY cohort
