-- The chance that a twin holds the right values: it is the same piece of work, or else a rival that is like it.
--
-- Where the runs' calls differ, a pair's surroundings can make it less likely than others of its site. A logistic
-- model says by how much. It never raises a pair above what the evidence allows.
--
-- Input:  `pairs`: every base burst with its keys, what is known of its twin, and the evidence of its cohort.
--         $in_lockstep: the runs made the same calls. $are_noisy: the values vary even where the work does not.
-- Result: for each burst, in order
--   confidence  NULL if it has no twin, or if its twin is implausible
--   the rest    what the weights are fitted to
--
-- $most = 0.9999          nothing is certain
-- $noisy_likeness = 9     with equal anchors, noisy values are as good as any
-- $erratic_site = 2       log-odds; see `is_implausible`
-- $erratic_epoch = 4.6
-- $time_factor = 4
--
-- Written by benches/fit.py:
-- $anchored = 7.36
-- $anchored_likeness = 0.54
-- $anchored_steady_site = 0.62
-- $anchored_has_polls = 0.32
-- $shifted = 1.53
-- $shifted_likeness = 1.16
-- $plain = 2.22
-- $plain_some_likeness = 1.42
-- $plain_steady_site = 1.01
-- $plain_steady_epoch = 0.29
-- $plain_in_context = 1.71
-- $plain_evidence = 0.11
WITH surroundings AS (
  SELECT
    *,
    -- The same context lies around both, yet a neighbour's twin is elsewhere: repeats were put in another order.
    is_in_context AND coalesce(
      neighbour(twin, -1) OVER (ORDER BY id) <> twin - 1 OR neighbour(twin, 1) OVER (ORDER BY id) <> twin + 1, FALSE
    ) AS is_out_of_step,
    total(site_key, is_in_context::INT) OVER () AS site_in_context,
    total(site_key, 1) OVER () AS site_bursts,
    total(epoch_id, (twin IS NOT NULL)::INT) OVER () / total(epoch_id, 1) OVER () AS epoch_paired
  FROM pairs
),
features AS (
  SELECT
    id,
    twin,
    paired,
    ceiling,
    is_anchored,
    NOT is_anchored AND (is_ambiguous OR is_out_of_step) AS is_shifted,
    CASE WHEN is_anchored AND $are_noisy THEN $noisy_likeness ELSE likeness END AS likeness,
    -- Unlike rivals do not make a pair wrong. They only fail to save it if it is.
    greatest(likeness, -1) AS some_likeness,
    -- Does this site do the same in every run, and does this epoch?
    ln((site_in_context + 0.5) / (site_bursts - site_in_context + 0.5)) AS steady_site,
    ln((epoch_paired + 0.01) / (1.01 - epoch_paired)) AS steady_epoch,
    ln((paired + 0.01) / (1.01 - paired)) AS evidence,
    (failed_polls > 0)::INT AS has_polls,
    is_in_context::INT AS in_context,
    NOT is_typical
      AND (useful_ns > $time_factor * twin_useful_ns OR twin_useful_ns > $time_factor * useful_ns) AS is_odd
  FROM surroundings
),
scored AS (
  SELECT
    *,
    least(1 - (1 - paired) / (1 + exp(likeness)), ceiling, $most) AS allowed,
    CASE
      WHEN is_anchored THEN
        $anchored + $anchored_likeness * likeness + $anchored_steady_site * steady_site
        + $anchored_has_polls * has_polls
      -- Equal calls prove nothing here, so only the likeness of the rivals is left.
      WHEN is_shifted THEN $shifted + $shifted_likeness * likeness
      ELSE $plain + $plain_some_likeness * some_likeness + $plain_steady_site * steady_site
        + $plain_steady_epoch * steady_epoch + $plain_in_context * in_context + $plain_evidence * evidence
    END AS log_odds,
    -- At an erratic site with unlike rivals, a twin that took far longer or shorter is another burst.
    is_odd AND NOT is_anchored AND NOT is_shifted AND steady_site < $erratic_site AND steady_epoch < $erratic_epoch
      AS is_implausible
  FROM features
)
SELECT
  CASE
    WHEN twin IS NULL THEN NULL
    WHEN $in_lockstep THEN allowed
    WHEN NOT is_implausible THEN least(allowed, 1 / (1 + exp(-log_odds)))
  END AS confidence,
  id, allowed, is_anchored, is_shifted,
  likeness, some_likeness, steady_site, steady_epoch, has_polls, in_context, evidence
FROM scored
ORDER BY id
