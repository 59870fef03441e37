-- Each function's share of the sampled time, in slices of the window.
--
-- Input:  `thinned`. The window begins at $from_ns, and a slice lasts $slice_ns.
-- Result: the $most functions with the most time, in that order
--   function, slice, share
--
-- $most = 7
WITH sliced AS (
  SELECT function, (time_ns - $from_ns) / $slice_ns AS slice, sum(weight::DOUBLE) AS ns FROM thinned GROUP BY 1, 2
),
shared AS (
  SELECT *, ns / nullif(sum(ns) OVER (PARTITION BY slice), 0) AS share, sum(ns) OVER (PARTITION BY function) AS total_ns FROM sliced
)
SELECT function, slice, share
FROM shared
QUALIFY dense_rank() OVER (ORDER BY total_ns DESC, function) <= $most
ORDER BY total_ns DESC, function, slice
