-- The counters that leave no samples. Sharing a site's count out by time would be wrong, so a function gets it only from the
-- sites that it has to itself, and only if nearly all of its own time lies in those.
--
-- Input:  `thinned` and `windowed`.
-- Result: function, module, loop_address, and a value for each counter
--
-- $dominant = 0.99  of the site's sampled time. A function with a fiftieth of the time can make every page fault.
-- $min_samples = 300  With fewer, chance can miss a hundredth of the time in more than one case of twenty.
WITH found AS (
  SELECT
    hash(prev_call, prev_site, next_call, next_site) AS site, function, module, {{loop}} AS loop_address,
    count(*) AS samples, sum(s.weight::DOUBLE) AS ns
  FROM thinned AS s
  JOIN windowed AS b ON b.rank = s.rank AND b.thread = s.thread AND b.seq = s.seq
  GROUP BY 1, 2, 3, 4
),
judged AS (
  SELECT *, samples >= $min_samples AND ns >= $dominant * sum(ns) OVER (PARTITION BY site) AS dominates FROM found
),
counted AS (
  SELECT hash(prev_call, prev_site, next_call, next_site) AS site, {{sums}} FROM windowed GROUP BY 1
)
SELECT function, module, loop_address, {{values}}
FROM judged
JOIN counted ON counted.site = judged.site
GROUP BY function, module, loop_address
