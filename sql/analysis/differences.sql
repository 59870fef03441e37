-- differences: what each region costs in a variant of a program against the reference, after Koliai et al. (ICS 2013).
-- A region is the bursts that end at one site. Only bursts with a twin count.
--
-- Example: SELECT site, saturation, gain_ns FROM differences ORDER BY gain_ns DESC
--
-- Input:  the reference's bursts as `windowed`, those of the `variant`, and their `twins`. A twin counts with the same part.
-- Result: reference, run, site, bursts, reference_ns, variant_ns
--   saturation       variant_ns / reference_ns, with its 95% interval in saturation_low and saturation_high
--   gain_ns          reference_ns - variant_ns, summed over all ranks
--   COUNTER_change   for each counter, the relative change of its sum; NULL unless both runs have it
--   disputed         those of the changes whose counters the merged runs disagree on
WITH sums AS (
  SELECT
    coalesce(r.next_site, r.next_call, '(end of thread)')::VARCHAR AS site,
    count(*) AS bursts,
    round(sum(r.useful_ns * "#part"))::BIGINT AS reference_ns,
    round(sum(v.useful_ns * "#part"))::BIGINT AS variant_ns,
    sum(power(r.useful_ns * "#part", 2)) AS rr,
    sum(r.useful_ns * "#part" * v.useful_ns * "#part") AS rv,
    sum(power(v.useful_ns * "#part", 2)) AS vv
    {{changes}}
  FROM twins
  JOIN windowed AS r ON r.rank = twins.rank AND r.thread = twins.thread AND r.seq = twins.seq
  JOIN variant AS v ON v.rank = twins.rank AND v.thread = twins.thread AND v.seq = twins.run_seq
  GROUP BY 1
),
ratios AS (
  SELECT *, variant_ns::DOUBLE / nullif(reference_ns, 0) AS saturation FROM sums
),
margins AS (
  -- The standard error of a ratio of sums, times Student's t, which this approximates to within 4% from four bursts on.
  SELECT
    *,
    CASE WHEN bursts > 3 THEN
      (1.96 + 2.4 / (bursts - 2.0)) * sqrt(greatest(vv - 2 * saturation * rv + saturation * saturation * rr, 0) * bursts / (bursts - 1.0))
        / nullif(reference_ns, 0)
    END AS margin
  FROM ratios
)
SELECT
  $reference::VARCHAR AS reference,
  $run::VARCHAR AS run,
  site, bursts, reference_ns, variant_ns, saturation,
  saturation - CASE WHEN margin > saturation THEN saturation ELSE margin END AS saturation_low,
  saturation + margin AS saturation_high,
  reference_ns - variant_ns AS gain_ns,
  margins.* EXCLUDE (site, bursts, reference_ns, variant_ns, saturation, rr, rv, vv, margin),
  nullif($disputed::VARCHAR, '') AS disputed
FROM margins
