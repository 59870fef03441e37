-- The waiting of each group of $group ranks, by kind.
SELECT rank / $group AS lane, kind, sum(wait_ns) AS wait_ns FROM wait_states GROUP BY 1, 2 ORDER BY 2, 1
