-- Says how well each counter repeats between bursts that should have done the same work.
--
-- Its noise has a constant part, such as the tracer's own instructions, and a relative part. The constant part is in
-- bursts of every size, so it is the typical difference in the sizes that differ least.
--
-- Input:  `readings`: for each counter and pair, the values a and b, and the value `stranger` of an unrelated burst.
-- Result: for each counter
--   agreement  the share of pairs that agree loosely
--   chance     the same for strangers; a counter that is mostly 0 agrees with anything
--   sizable    the number of pairs that are too large to be equal by accident
--   steadiness the share of those that are all but equal
--   overhead   the constant part of the noise, as a tolerance
--   absolute, relative  the typical difference among small and among large pairs that agree
--   spread     the typical relative difference among all sizable pairs
--   factor     the typical b / a among those
--   lean       the share of those in which b is clearly the higher, less the share in which a is
--   total      the sum of a
--   apart      the sum of the differences over that, which also shows those between small counts
--
-- $loose = 0.02           the relative difference of pairs that agree
-- $loose_counts = 4       or their absolute one
-- $tight = 0.002          the relative difference of pairs that are all but equal
-- $sizable = 16           counts
-- $small = 256            counts
-- $large = 1024           counts
-- $min_pairs = 8          in a class of sizes, each four times the last
-- $exact = 0.005          only a counter that differs this little in some class has a constant part
-- $overheads = 4          typical differences make the tolerance
WITH differences AS (
  SELECT *, abs(a) AS size, abs(a - b) AS difference FROM readings WHERE a IS NOT NULL AND b IS NOT NULL
),
sizes AS (
  SELECT counter, median(difference) AS difference, avg(size) AS size
  FROM differences
  WHERE a > 0 AND b > 0
  GROUP BY counter, floor(log2(a + b) / 2)
  HAVING count(*) >= $min_pairs
),
overheads AS (
  SELECT counter, $overheads * min(difference) AS overhead
  FROM sizes
  GROUP BY counter
  HAVING min(difference / size) <= $exact AND count(*) > 1 AND min(difference) > $loose_counts
),
compared AS (
  SELECT
    differences.*,
    coalesce(overhead, 0) AS overhead,
    greatest($loose * size, $loose_counts, coalesce(overhead, 0)) AS slack
  FROM overheads
  RIGHT JOIN differences ON differences.counter = overheads.counter
)
SELECT
  counter,
  avg((difference <= slack)::INT) AS agreement,
  avg((abs(a - stranger) <= slack)::INT) AS chance,
  count(CASE WHEN size >= $sizable THEN 1 END) AS sizable,
  avg(CASE WHEN size >= $sizable THEN (difference <= $tight * size + overhead)::INT END) AS steadiness,
  max(overhead) AS overhead,
  median(CASE WHEN difference <= slack AND size < $small THEN difference END) AS absolute,
  median(CASE WHEN difference <= slack AND size >= $large THEN greatest(difference - overhead / $overheads, 0) / size END)
    AS relative,
  median(CASE WHEN size >= $sizable THEN difference / size END) AS spread,
  median(CASE WHEN size >= $sizable THEN b / a END) AS factor,
  avg(CASE WHEN size >= $sizable THEN signum(b - a) * (difference > slack)::INT END) AS lean,
  sum(size) AS total,
  sum(difference) / nullif(sum(size), 0) AS apart
FROM compared
GROUP BY counter
