-- What `waits` prints first. The estimate covers only late senders, barriers and N x N, and a profile has nothing else.
WITH both_ways AS (
  SELECT run::VARCHAR AS run, kind, 1 AS calls, wait_ns AS exact_ns, polled_ns, NULL::BIGINT AS estimate_ns FROM wait_states
  UNION ALL
  SELECT run::VARCHAR AS run, kind, 0 AS calls, 0 AS exact_ns, 0 AS polled_ns, wait_ns AS estimate_ns
  FROM wait_profile
  WHERE $estimate AND kind IS NOT NULL
),
sums AS (
  SELECT run, kind, sum(calls) AS calls, sum(exact_ns) AS exact_ns, sum(polled_ns) AS polled_ns, sum(estimate_ns) AS estimate_ns
  FROM both_ways
  GROUP BY run, kind
)
SELECT
  sums.run,
  kind,
  CASE WHEN NOT is_profile THEN calls END AS calls,
  CASE WHEN NOT is_profile THEN exact_ns END AS wait_ns,
  CASE WHEN NOT is_profile THEN round(100.0 * exact_ns / nullif((to_ns - from_ns)::DOUBLE * ranks, 0), 2) END AS "of_rank_time_%",
  estimate_ns,
  CASE WHEN NOT is_profile THEN round(100.0 * exact_ns / nullif((to_ns - from_ns)::DOUBLE * coalesce(cores, threads), 0), 2) END
    AS "of_thread_time_%",
  CASE WHEN NOT is_profile THEN polled_ns END AS polled_ns
FROM sums
JOIN runs ON runs.run = sums.run
JOIN windows ON windows.run = sums.run
JOIN analysed ON analysed.run = sums.run
LEFT JOIN (SELECT DISTINCT run, cores FROM recorded_threads) AS busy ON busy.run = sums.run
ORDER BY 1, 4 DESC, 6 DESC, 2
