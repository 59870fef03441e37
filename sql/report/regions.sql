-- The fifteen regions with the most useful time. A region is the bursts that end at one site, or without sites those
-- between two calls.
WITH regions AS (
  SELECT
    next_site AS site,
    CASE WHEN next_site IS NULL THEN prev_call END AS prev_call,
    next_call,
    count(*) AS bursts,
    sum(useful_ns::DOUBLE) AS useful_ns,
    {{ipc}} AS ipc,
    sum(confidence * useful_ns) / nullif(sum(useful_ns::DOUBLE), 0) AS confidence
  FROM between_calls
  GROUP BY 1, 2, 3
)
SELECT
  left(site, 600) AS site, left(prev_call, 100) AS prev_call, left(next_call, 100) AS next_call,
  bursts, useful_ns, ipc, confidence, useful_ns / sum(useful_ns) OVER () AS share
FROM regions
WHERE useful_ns > 0
ORDER BY useful_ns DESC, 1, 2, 3
LIMIT 15
