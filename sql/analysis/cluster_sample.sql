-- The bursts from which the clusters are found: the same ones every time. Half are drawn by lot and half by their time,
-- so that both the many short and the few long ones are there.
--
-- Input:  `points`.
-- Result: x, y and useful_ns, which is the time of all the bursts that this one stands for.
--
-- $size = 3000         about so many are drawn
-- $negligible = 0.001  the shortest bursts, which together hold this share of the time, are left out
WITH placed AS (
  SELECT rank, thread, seq, "#x" AS x, "#y" AS y, useful_ns::DOUBLE AS useful_ns
  FROM points
  WHERE "#x" IS NOT NULL AND "#y" IS NOT NULL AND useful_ns > 0 AND is_between_calls(prev_call, next_call)
),
by_length AS (
  SELECT min(useful_ns) AS shortest_ns, count(*) AS bursts, sum(useful_ns) AS total_ns FROM placed GROUP BY floor(4 * log2(useful_ns))
),
holding_time AS (
  SELECT * FROM by_length QUALIFY sum(total_ns) OVER (ORDER BY shortest_ns) > $negligible * sum(total_ns) OVER ()
),
totals AS (
  SELECT min(shortest_ns) AS shortest_ns, sum(bursts) AS bursts, sum(total_ns) AS total_ns FROM holding_time
),
drawn AS (
  SELECT placed.*, least($size / 2 * (1.0 / bursts + useful_ns / total_ns), 1.0) AS chance
  FROM totals
  CROSS JOIN placed
  WHERE useful_ns >= shortest_ns
)
SELECT x, y, useful_ns / chance AS useful_ns
FROM drawn
WHERE (hash(rank, thread, seq) & 16777215) < 16777216 * chance
ORDER BY rank, thread, seq
