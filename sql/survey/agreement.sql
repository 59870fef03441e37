-- Says how well each counter repeats between bursts that should have done the same work.
--
-- Input:  `readings`: for each counter and pair, the values a and b, and the value `stranger` of an unrelated burst.
-- Result: for each counter
--   agreement  the share of pairs that agree loosely
--   chance     the same for strangers; a counter that is mostly 0 agrees with anything
--   sizable    the number of pairs that are too large to be equal by accident
--   steadiness the share of those that are all but equal
--   absolute, relative  the typical difference among small and among large pairs that agree
--   spread     the typical relative difference among all sizable pairs
WITH compared AS (
  SELECT
    counter,
    abs(a) AS size,
    abs(a - b) AS difference,
    abs(a - b) <= greatest(0.02 * abs(a), 4) AS agrees,
    abs(a - stranger) <= greatest(0.02 * abs(a), 4) AS stranger_agrees
  FROM readings
  WHERE a IS NOT NULL AND b IS NOT NULL
)
SELECT
  counter,
  avg(agrees::INT) AS agreement,
  avg(stranger_agrees::INT) AS chance,
  count(CASE WHEN size >= 16 THEN 1 END) AS sizable,
  avg(CASE WHEN size >= 16 THEN (difference <= 0.002 * size)::INT END) AS steadiness,
  median(CASE WHEN agrees AND size < 256 THEN difference END) AS absolute,
  median(CASE WHEN agrees AND size >= 1024 THEN difference / size END) AS relative,
  median(CASE WHEN size >= 16 THEN difference / size END) AS spread
FROM compared
GROUP BY counter
