-- What `waits` prints first. The estimate covers only late senders, barriers and N x N, and a profile has nothing else.
WITH both_ways AS (
  SELECT run::VARCHAR AS run, kind, 1 AS calls, wait_ns AS exact_ns, polled_ns, NULL::BIGINT AS estimate_ns FROM wait_states
  UNION ALL
  SELECT run::VARCHAR AS run, kind, 0 AS calls, 0 AS exact_ns, 0 AS polled_ns, wait_ns AS estimate_ns
  FROM wait_profile
  WHERE $estimate AND kind IS NOT NULL
)
SELECT
  b.run,
  kind,
  sum(CASE WHEN NOT is_profile THEN calls END) AS calls,
  sum(CASE WHEN NOT is_profile THEN exact_ns END) AS wait_ns,
  round(100.0 * sum(CASE WHEN NOT is_profile THEN exact_ns END) / nullif(max((to_ns - from_ns)::DOUBLE * ranks), 0), 2) AS "of_rank_time_%",
  sum(estimate_ns) AS estimate_ns,
  round(100.0 * sum(CASE WHEN NOT is_profile THEN exact_ns END) / nullif(max((to_ns - from_ns)::DOUBLE * coalesce(cores, threads)), 0), 2)
    AS "of_thread_time_%",
  sum(CASE WHEN NOT is_profile THEN polled_ns END) AS polled_ns
FROM both_ways AS b
JOIN runs ON runs.run = b.run
JOIN windows ON windows.run = b.run
JOIN analysed ON analysed.run = b.run
LEFT JOIN (SELECT DISTINCT run, cores FROM recorded_threads) AS busy ON busy.run = b.run
GROUP BY b.run, kind
ORDER BY 1, 4 DESC, 6 DESC, 2
