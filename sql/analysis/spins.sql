-- The polling in which a thread did next to nothing else. The critical path leaves it, and stays with a thread that
-- computes between its polls.
--
-- Input:  `polling`, `late_partitions` and `clocks` of one run.
-- Result: rank, thread, begin_ns, wait_ns, cause_rank and cause_thread, as in `wait_states`.
--   useful_ns  all of it, if the trace does not tell the time in its polls from useful time
--
-- $min_polled_share = 0.25  the tracer's own time between two quick polls is as long as they are
-- $max_period_ns = 2000     polls that follow each other so closely leave no time for work
WITH series AS (
  SELECT
    rank, thread, asked_ns, ended_ns, cause_rank, cause_thread,
    sum(polled_ns) AS polled_ns, sum(missed_ns) AS missed_ns, min(period_ns) AS period_ns
  FROM (SELECT DISTINCT * FROM polling)
  GROUP BY rank, thread, found_seq, asked_ns, ended_ns, cause_rank, cause_thread, cause_call_seq
  UNION ALL
  SELECT rank, thread, asked_ns, ended_ns, cause_rank, cause_thread, polled_ns, 0, NULL FROM late_partitions WHERE polled_ns > 0
)
SELECT
  s.rank, thread, asked_ns - offset_ns AS begin_ns, ended_ns - asked_ns AS wait_ns, cause_rank, cause_thread,
  CASE WHEN polled_ns = 0 THEN ended_ns - asked_ns ELSE 0 END AS useful_ns
FROM clocks
JOIN series AS s ON s.rank = clocks.rank
WHERE polled_ns + missed_ns >= $min_polled_share * (ended_ns - asked_ns) OR period_ns <= $max_period_ns
QUALIFY row_number() OVER (PARTITION BY s.rank, thread, asked_ns ORDER BY ended_ns DESC, cause_rank, cause_thread) = 1
