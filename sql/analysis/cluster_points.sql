-- Places each burst by how much it does and how fast. Both are logarithms, so that equal ratios are equal distances.
--
-- Input:  a table of bursts.
-- Result: its columns, with "#x" and "#y", which are NULL for a burst that did nothing or lacks a counter.
SELECT
  *,
  CASE WHEN {{work}} > 0 AND {{cost}} > 0 AND {{work}} < 1e300 THEN ln({{work}}::DOUBLE) END AS "#x",
  CASE WHEN {{work}} > 0 AND {{cost}} > 0 AND {{cost}} < 1e300 THEN ln({{work}}::DOUBLE) - ln({{cost}}::DOUBLE) END AS "#y"
FROM {{bursts}}
