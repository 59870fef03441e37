-- The chance that a pair of stage 1 or 2 holds the right values, as a logistic model of the evidence.
-- docs/matching.md says where the weights come from.
--
-- Input:  `pairs`, every base burst with its keys and what is known of its twin, if it has one.
-- Result: for each burst, in order
--   confidence  NULL if it has no twin, or if its twin is implausible
WITH evidence AS (
  SELECT
    *,
    -- The same context lies around both, yet a neighbour's twin is elsewhere: repeats were put in another order.
    is_in_context AND coalesce(
      neighbour(twin, -1) OVER (ORDER BY id) <> twin - 1 OR neighbour(twin, 1) OVER (ORDER BY id) <> twin + 1, FALSE
    ) AS is_out_of_step,
    total(site, is_in_context::INT) OVER () AS site_in_context,
    total(site, 1) OVER () AS site_bursts,
    total(epoch, (twin IS NOT NULL)::INT) OVER () / total(epoch, 1) OVER () AS epoch_paired
  FROM pairs
),
odds AS (
  SELECT
    *,
    anchor IS NOT NULL AND twin_anchor IS NOT NULL AS is_anchored,
    -- Does this site do the same in every run, and does this epoch?
    ln((site_in_context + 0.5) / (site_bursts - site_in_context + 0.5)) AS steady_site,
    ln((epoch_paired + 0.01) / (1.01 - epoch_paired)) AS steady_epoch
  FROM evidence
),
scored AS (
  SELECT
    id,
    CASE
      WHEN twin IS NULL THEN NULL
      WHEN is_anchored THEN 7 + 0.6 * likeness + 0.5 * steady_site - 0.5 * (failed_polls > 0)::INT
      -- Equal calls prove nothing here, so only the likeness of the rivals is left.
      WHEN is_ambiguous OR is_out_of_step THEN 1 + 0.8 * likeness
      -- At an erratic site with unlike rivals, a twin that took a quarter or four times as long is another burst.
      WHEN NOT is_typical AND steady_site < 2 AND steady_epoch < 4.6
        AND (useful_ns > 4 * twin_useful_ns OR twin_useful_ns > 4 * useful_ns) THEN NULL
      -- Unlike rivals do not make a pair wrong. They only fail to save it if it is.
      ELSE 1.5 + 0.6 * greatest(likeness, -1) + 0.6 * steady_site + 0.3 * steady_epoch + is_in_context::INT
    END AS log_odds
  FROM odds
)
SELECT 0.9999 / (1 + exp(-log_odds)) AS confidence
FROM scored
ORDER BY id
