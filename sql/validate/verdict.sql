-- The few figures of `validation` on which the verdict rests. Shares are of the base's useful time.
SELECT
  sum(CASE WHEN kind = 'origin' THEN time_share * confidence END) AS expected_right,
  sum(CASE WHEN kind = 'origin' AND method = 'estimated' THEN time_share END) AS estimated,
  sum(CASE WHEN kind = 'origin' AND method = 'missing' THEN time_share END) AS missing,
  count(held_out_error) AS checks,
  string_agg(DISTINCT CASE WHEN floor > 0.1 THEN counter END, ', ' ORDER BY CASE WHEN floor > 0.1 THEN counter END) AS noisy,
  max(CASE WHEN held_out_error IS NULL THEN abs(drift) END) AS worst_drift
FROM validation
