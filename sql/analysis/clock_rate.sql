-- The processor's clock rate: that of the fastest bursts, which were on a processor throughout.
--
-- Input:  `subject`, with a counter of {{cycles}}.
-- Result: ghz, which $fastest_share of the cycles reach or pass. Long bursts count first, because the reading of a short
--         one holds cycles of the tracer.
--
-- $fastest_share = 0.2
-- $long_ns = 20000
WITH rates AS (
  SELECT useful_ns >= $long_ns AS is_long, round({{cycles}}::DOUBLE / useful_ns, 2) AS ghz, sum({{cycles}}::DOUBLE) AS cycles
  FROM subject
  WHERE useful_ns > 0 AND {{cycles}} > 0
  GROUP BY 1, 2
)
SELECT ghz
FROM rates
QUALIFY sum(cycles) OVER (PARTITION BY is_long ORDER BY ghz DESC) >= $fastest_share * sum(cycles) OVER (PARTITION BY is_long)
ORDER BY is_long DESC, ghz DESC
LIMIT 1
