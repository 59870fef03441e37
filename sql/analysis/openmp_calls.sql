-- The calls of OpenMP, which are the gaps between a thread's bursts.
--
-- Input:  `bursts` of one run.
-- Result: rank, thread, call, enter_ns and exit_ns, which is NULL if the thread never comes back.
--   seq, prev_call  of the burst before it. A worker's wait for its first region has none.
WITH gaps AS (
  SELECT
    rank, thread, seq, prev_call, next_call AS call, end_ns AS enter_ns,
    lead(begin_ns) OVER (PARTITION BY rank, thread ORDER BY seq) AS exit_ns
  FROM bursts
)
SELECT * FROM gaps WHERE starts_with(call, 'OMP_')
UNION ALL
SELECT rank, thread, NULL, NULL, 'OMP_Join', 0, begin_ns
FROM bursts
WHERE thread > 0 AND seq = 0 AND prev_call = 'OMP_Fork'
