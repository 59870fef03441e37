-- The functions that hold a site's time.
--
-- Input:  `thinned`, and `keyed`: windowed bursts with the ends that they are summed by.
-- Result: the first $most functions of each site, in order
--   prev_call, prev_site, next_call, next_site, function
--   share                of the site's sampled time
--   samples, sampled_ns  that the site has in all
--
-- $most = 3
-- $least_share = 0.05
WITH found AS (
  SELECT prev_call, prev_site, next_call, next_site, function, count(*) AS own_samples, sum(s.weight::DOUBLE) AS ns
  FROM thinned AS s
  JOIN keyed AS b ON b.rank = s.rank AND b.thread = s.thread AND b.seq = s.seq
  GROUP BY 1, 2, 3, 4, 5
),
shared AS (
  SELECT
    *,
    ns / nullif(sum(ns) OVER site, 0) AS share,
    sum(own_samples) OVER site AS samples,
    sum(ns) OVER site AS sampled_ns,
    row_number() OVER (PARTITION BY prev_call, prev_site, next_call, next_site ORDER BY ns DESC, function) AS place
  FROM found
  WINDOW site AS (PARTITION BY prev_call, prev_site, next_call, next_site)
)
SELECT prev_call, prev_site, next_call, next_site, function, share, samples, sampled_ns
FROM shared
WHERE place = 1 OR (place <= $most AND share >= $least_share)
ORDER BY place
