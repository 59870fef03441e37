-- The time that threads wait for others of their rank. Thread 0 is the master of the only team, or else only locks count.
--
-- In a barrier, and at the end of a region, a thread waits until the last arrives. From then on a worker is idle until
-- the master forks again. At a lock, a thread waits until another ends a burst between two calls of locks.
--
-- Input:  `openmp_calls`, `crowded_ranks` and $duration_ns.
-- Result: rank, thread, burst_seq, kind, begin_ns, wait_ns, cause_thread and cause_seq.
WITH in_regions AS (
  SELECT *, count(CASE WHEN thread = 0 AND call = 'OMP_Fork' THEN 1 END) OVER (PARTITION BY rank ORDER BY enter_ns) AS region
  FROM openmp_calls
),
numbered AS (
  SELECT *, row_number() OVER (PARTITION BY rank, region, call, thread ORDER BY seq) AS k
  FROM in_regions
  WHERE call IN ('OMP_Barrier', 'OMP_Join') AND rank NOT IN (SELECT rank FROM crowded_ranks)
),
arrivals AS (
  SELECT
    *,
    first_value(enter_ns) OVER team AS last_ns,
    first_value(thread) OVER team AS last_thread,
    first_value(seq) OVER team AS last_seq
  FROM numbered
  WINDOW team AS (PARTITION BY rank, region, call, k ORDER BY enter_ns DESC, thread)
),
barrier_waits AS (
  SELECT
    rank, thread, seq AS burst_seq, 'wait_at_omp_barrier' AS kind, enter_ns AS begin_ns,
    least(last_ns, exit_ns) - enter_ns AS wait_ns, last_thread AS cause_thread, last_seq AS cause_seq
  FROM arrivals
  -- A barrier may be left early for a task. A join that is left early did not wait.
  WHERE seq IS NOT NULL AND (call = 'OMP_Barrier' OR coalesce(exit_ns >= last_ns, TRUE))
),
-- What ends the other waits.
signals AS (
  SELECT rank, thread, seq, enter_ns AS time_ns, CASE call WHEN 'OMP_Fork' THEN 'idle_worker' ELSE 'wait_for_omp_lock' END AS kind
  FROM openmp_calls
  WHERE (call = 'OMP_Fork' AND thread = 0) OR (call = 'OMP_Lock' AND prev_call = 'OMP_Lock')
),
sleepers AS (
  SELECT rank, thread, seq, exit_ns AS time_ns, 'idle_worker' AS kind, CASE WHEN seq IS NULL THEN enter_ns ELSE last_ns END AS begin_ns
  FROM arrivals
  WHERE call = 'OMP_Join' AND thread > 0
  UNION ALL
  SELECT rank, thread, seq, exit_ns, 'wait_for_omp_lock', enter_ns
  FROM openmp_calls
  WHERE call = 'OMP_Lock' AND exit_ns IS NOT NULL
),
woken AS (
  SELECT *, max(CASE WHEN begin_ns IS NULL THEN time_ns END) OVER (PARTITION BY rank, kind ORDER BY time_ns) AS signal_ns
  FROM (SELECT * FROM sleepers UNION ALL SELECT *, NULL FROM signals)
),
other_waits AS (
  SELECT
    w.rank, w.thread, w.seq, w.kind, w.begin_ns,
    CASE WHEN w.time_ns IS NULL THEN $duration_ns ELSE signal_ns END - w.begin_ns,
    coalesce(s.thread, 0), s.seq
  FROM woken AS w
  LEFT JOIN signals AS s ON s.rank = w.rank AND s.kind = w.kind AND s.time_ns = w.signal_ns AND w.time_ns IS NOT NULL
  WHERE w.begin_ns IS NOT NULL
  QUALIFY row_number() OVER (PARTITION BY w.rank, w.thread, w.seq ORDER BY s.thread, s.seq) = 1
)
SELECT * FROM (SELECT * FROM barrier_waits UNION ALL SELECT * FROM other_waits)
WHERE wait_ns > 0 AND cause_thread <> thread
