-- The boxes of the timeline. A lane is a thread, or $ranks_per_lane ranks. With $is_exact a box is a burst. Otherwise it
-- is the bursts of a lane that begin in one slice of time, those longer than a slice apart from the others.
--
-- Input:  `windowed`.
-- Result: a row for each box, with the call and site that end its longest burst, and a column for each counter
WITH placed AS (
  SELECT
    *,
    rank / $ranks_per_lane * $lanes_per_rank + least(thread, $lanes_per_rank - 1) AS lane,
    CASE
      WHEN $is_exact THEN seq
      WHEN begin_ns < $from_ns THEN -1
      ELSE least((begin_ns - $from_ns) / $slice_ns, $slices) * 2 + (duration_ns > $slice_ns)::INT
    END AS box,
    useful_ns::DOUBLE + 1e-3 AS weight
  FROM windowed
)
SELECT
  lane,
  min(begin_ns) AS begin_ns,
  max(end_ns) AS end_ns,
  count(*) AS bursts,
  sum(useful_ns) AS useful_ns,
  sum(CASE origin WHEN 'measured' THEN weight ELSE 0 END) / sum(weight) AS measured,
  sum(CASE origin WHEN 'matched' THEN weight ELSE 0 END) / sum(weight) AS matched,
  sum(CASE origin WHEN 'estimated' THEN weight ELSE 0 END) / sum(weight) AS estimated,
  sum(CASE origin WHEN 'missing' THEN weight ELSE 0 END) / sum(weight) AS missing,
  sum(confidence * weight) / sum(weight) AS confidence,
  {{ipc}} AS ipc,
  last_value(next_call ORDER BY duration_ns) AS call,
  split_part(last_value(next_site ORDER BY duration_ns), ' < ', 1) AS site
  {{counters}}
FROM placed
GROUP BY lane, box
ORDER BY lane, 2, box
