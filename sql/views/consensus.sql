-- consensus: `merged`, with each counter and `useful_ns` the median of its sure readings. Where it has none, it is as
-- in `merged`.
--
-- Example: SELECT next_call, sum(useful_ns) FROM consensus GROUP BY next_call
--
-- Input:  `twins`. $sure: a confidence.
-- Result: the columns of `merged`. The medians are floats.
WITH medians AS (
  SELECT rank, thread, seq, {{medians}} FROM twins WHERE confidence >= $sure GROUP BY rank, thread, seq
)
SELECT {{columns}}
FROM merged AS m
LEFT JOIN medians AS c ON c.rank = m.rank AND c.thread = m.thread AND c.seq = m.seq
