-- Makes a parallel region the same code for master and workers. The master's sites go on outside the region, and are
-- cut there.
--
-- Input:  `subject`, and a table of its bursts.
-- Result: all columns of that table.
WITH regions AS (
  SELECT DISTINCT ' < ' || split_part(prev_site, ' < ', 1) || ' < ' AS frame FROM subject WHERE prev_call = 'OMP_Fork'
),
found AS (
  SELECT
    prev_site, next_site, length(frame) AS frame_length,
    strpos(' < ' || prev_site || ' < ', frame) AS in_prev,
    strpos(' < ' || next_site || ' < ', frame) AS in_next
  FROM regions
  CROSS JOIN (SELECT DISTINCT prev_site, next_site FROM {{bursts}})
),
inside AS (
  -- `frame` has three characters more at each end.
  SELECT
    prev_site, next_site,
    left(prev_site, in_prev + frame_length - 7) AS inner_prev,
    left(next_site, in_next + frame_length - 7) AS inner_next
  FROM found
  WHERE in_prev > 0 AND in_next > 0
  QUALIFY row_number() OVER (PARTITION BY prev_site, next_site ORDER BY in_prev) = 1
)
SELECT b.* REPLACE (coalesce(inner_prev, b.prev_site) AS prev_site, coalesce(inner_next, b.next_site) AS next_site)
FROM inside
RIGHT JOIN {{bursts}} AS b
  ON b.prev_site = inside.prev_site AND b.next_site = inside.next_site AND b.prev_call <> 'OMP_Join' AND b.next_call <> 'OMP_Fork'
