-- Sums one lake's bursts between the same two calls.
--
-- Input:  `kept`: the rows of judged.sql that pass all filters, with their counts. Those are added up too. A sum is NULL if any
--         burst lacks its value.
-- Result: next_site, origin, confidence, weight, begin_ns, useful_ns, bursts, prev_call, prev_site, next_call
--
-- `origin` is the least sure of its bursts', and `confidence` their mean by time.
SELECT
  next_site,
  CASE max(CASE origin WHEN 'measured' THEN 0 WHEN 'matched' THEN 1 WHEN 'estimated' THEN 2 ELSE 3 END)
    WHEN 0 THEN 'measured' WHEN 1 THEN 'matched' WHEN 2 THEN 'estimated' ELSE 'missing'
  END AS origin,
  coalesce(sum(confidence * weight) / nullif(sum(weight), 0), avg(confidence)) AS confidence,
  sum(weight) AS weight,
  min(begin_ns) AS begin_ns,
  sum(useful_ns) AS useful_ns,
  count(*) AS bursts,
  prev_call, prev_site, next_call,
  {{sums}}
FROM kept
GROUP BY prev_call, prev_site, next_call, next_site
ORDER BY begin_ns, prev_call, prev_site, next_call, next_site
