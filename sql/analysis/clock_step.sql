-- One step towards clocks on which no rank leaves a barrier or an N x N collective before another enters it.
-- A rank that does so has its clock put forward by just enough. That can make it late elsewhere, so the step is repeated.
--
-- Input:  `collectives`, and `clocks` with each rank's offset_ns so far.
-- Result: for each rank, its next offset_ns, and its violations under the present one.
WITH corrected AS (
  SELECT
    rank,
    offset_ns,
    max(enter_ns + offset_ns) OVER (PARTITION BY instance) - (exit_ns + offset_ns) AS too_early_ns
  FROM clocks
  LEFT JOIN (SELECT * FROM collectives WHERE is_world_sync AND fault IS NULL) USING (rank)
)
SELECT
  rank,
  offset_ns + greatest(coalesce(max(too_early_ns), 0), 0) AS offset_ns,
  count(CASE WHEN too_early_ns > 0 THEN 1 END) AS violations
FROM corrected
GROUP BY rank, offset_ns
