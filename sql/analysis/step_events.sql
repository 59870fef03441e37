-- What the first thread of $rank does, in order: its calls, and its entries of the functions in `markers`.
--
-- Result: prev_call, next_call, next_site, region and time_ns.
SELECT prev_call, next_call, next_site, region, time_ns
FROM (
  SELECT prev_call, next_call, next_site, NULL AS region, end_ns AS time_ns, seq
  FROM bursts
  WHERE rank = $rank AND thread = 0 AND next_call IS NOT NULL
  UNION ALL
  SELECT NULL, NULL, NULL, name, enter_ns, seq
  FROM regions
  WHERE rank = $rank AND thread = 0 AND kind = 'function' AND name::VARCHAR IN (SELECT region::VARCHAR FROM markers)
)
ORDER BY time_ns, region IS NULL, seq
