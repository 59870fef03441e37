-- The rows of one lake that go into one split.
--
-- Input:  `judged`. $lake names the lake, and $mean_ns is the mean useful time of the rows that stay.
-- Result: the columns that say which burst a row is, the features, `target` and `weight`.
SELECT
  $lake::VARCHAR AS lake,
  rank,
  thread,
  seq,
  coalesce(next_site, '')::VARCHAR AS next_site,
  origin::VARCHAR AS origin,
  confidence,
  {{features}},
  target,
  useful_ns * "#part" / $mean_ns AS weight
FROM judged
WHERE dropped_by IS NULL AND ({{in_split}})
ORDER BY rank, thread, seq
