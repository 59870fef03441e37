-- Tests a counter that disagrees pair by pair for the one innocent cause: the same work came in another order.
--
-- Input:  `base` and `other` as 01_keys.sql leaves them, with the counter as `anchor`. {{place}} is the key of a site.
-- Result: of the base's large values that are unique in their rank and site, the share that the other run has there.
WITH unique_values AS (
  SELECT hash(rank, {{place}}, anchor) AS value FROM base WHERE anchor >= 100 GROUP BY 1 HAVING count(*) = 1
),
other_values AS (
  SELECT DISTINCT hash(rank, {{place}}, anchor) AS value FROM other
)
SELECT count(o.value)::DOUBLE / nullif(count(*), 0) AS recurring
FROM unique_values AS u
LEFT JOIN other_values AS o ON u.value = o.value
