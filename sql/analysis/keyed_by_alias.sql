-- Gives the bursts of some ways the ends of another, so that they are summed with it.
--
-- Input:  `sited`, and `aliases`, which has the other ends for each such `way` of `uneven_ways.sql`.
-- Result: all columns of `sited`.
SELECT
  b.* REPLACE (
    CASE WHEN a.way IS NULL THEN b.prev_call ELSE a.prev_call END AS prev_call,
    CASE WHEN a.way IS NULL THEN b.prev_site ELSE a.prev_site END AS prev_site,
    CASE WHEN a.way IS NULL THEN b.next_call ELSE a.next_call END AS next_call,
    CASE WHEN a.way IS NULL THEN b.next_site ELSE a.next_site END AS next_site
  )
FROM aliases AS a
RIGHT JOIN sited AS b ON a.way = hash(b.prev_call, b.prev_site, b.next_call, b.next_site)
