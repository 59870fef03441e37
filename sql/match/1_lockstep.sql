-- Stage 1, the fast way: where two runs made the same calls throughout, bursts pair by position.
--
-- Real counters now and then take in an interrupt or a page fault, so a pair whose anchors disagree is kept here,
-- with little confidence. Runs in which that is more than rare take the other stages.
--
-- Input:  `base` and `other`, of equal length and numbered by `id`. $absolute and $relative: the anchor's tolerance.
-- Result: id, twin and confidence.
SELECT
  base.id,
  other.id AS twin,
  CASE
    WHEN base.anchor IS NULL OR other.anchor IS NULL THEN 0.999
    WHEN abs(base.anchor - other.anchor) <= $absolute + $relative * abs(base.anchor) THEN 0.9999
    WHEN abs(base.anchor - other.anchor) <= 0.02 * abs(base.anchor) THEN 0.9
    ELSE 0.05
  END AS confidence
FROM base
JOIN other ON base.id = other.id
