-- Calls that need not wait, and that MPI held for most of their time until another rank entered: MPI_Init, MPI_Finalize,
-- and a collective on its giving side, such as a reduce off its root. They are no wait states, but the path leaves them.
--
-- Input:  `collectives`, `lifecycle` and `clocks` of one run.
-- Result: rank, thread, begin_ns, wait_ns, cause_rank and cause_thread, as in `wait_states`.
WITH members AS (
  SELECT rank, thread, instance, enter_ns + offset_ns AS enter_ns, exit_ns + offset_ns AS exit_ns, NOT needs_others AS is_free
  FROM clocks
  JOIN collectives USING (rank)
  WHERE fault IS NULL AND kind IN ('early_reduce', 'late_broadcast') AND wait_seq = seq AND (is_needed OR needs_others)
  UNION ALL
  SELECT rank, thread, hash(is_finalize), enter_ns + offset_ns AS enter_ns, exit_ns + offset_ns AS exit_ns, TRUE
  FROM clocks
  JOIN lifecycle USING (rank)
),
roles (is_entry) AS (
  VALUES (TRUE), (FALSE)
),
moments AS (
  SELECT *, CASE WHEN is_entry THEN enter_ns ELSE exit_ns END AS time_ns
  FROM roles
  CROSS JOIN members
  WHERE is_entry OR (is_free AND exit_ns IS NOT NULL)
),
released AS (
  SELECT *, max(CASE WHEN is_entry THEN time_ns END) OVER (PARTITION BY instance ORDER BY time_ns) AS last_entry_ns FROM moments
)
SELECT
  own.rank, own.thread, own.enter_ns - offset_ns AS begin_ns, last_entry_ns - own.enter_ns AS wait_ns,
  late.rank AS cause_rank, late.thread AS cause_thread
FROM clocks
JOIN released AS own ON own.rank = clocks.rank
JOIN members AS late ON late.instance = own.instance AND late.enter_ns = own.last_entry_ns
WHERE NOT is_entry AND last_entry_ns - own.enter_ns > own.exit_ns - last_entry_ns
QUALIFY row_number() OVER (PARTITION BY own.instance, own.rank, own.thread, own.enter_ns ORDER BY late.rank, late.thread) = 1
