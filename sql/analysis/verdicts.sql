-- Says what bounds each region. If removing a group of instructions saves under a fifth, the other group sets the pace.
--
-- Input:  `differences`, and the names of the variants $without_arithmetic and $without_memory. Either may be ''.
WITH regions AS (
  SELECT
    site,
    max(reference_ns) AS reference_ns,
    max(CASE WHEN run = $without_arithmetic THEN saturation END) AS without_arithmetic,
    max(CASE WHEN run = $without_memory THEN saturation END) AS without_memory
  FROM differences
  GROUP BY site
)
SELECT
  site,
  round(without_arithmetic, 2) AS without_arithmetic,
  round(without_memory, 2) AS without_memory,
  CASE
    WHEN reference_ns < 0.01 * sum(reference_ns) OVER () THEN 'too small to matter'
    WHEN without_arithmetic >= 0.8 AND without_memory >= 0.8 THEN 'neither helps alone'
    WHEN without_arithmetic >= 0.8 THEN 'memory-bound'
    WHEN without_memory >= 0.8 THEN 'compute-bound'
    WHEN without_memory IS NULL THEN 'arithmetic matters'
    WHEN without_arithmetic IS NULL THEN 'memory matters'
    ELSE 'both matter'
  END AS verdict
FROM regions
ORDER BY reference_ns DESC, site
