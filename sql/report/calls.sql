-- The twelve MPI calls that take the most time in the window, and how much of that is waiting.
--
-- Input:  `windows` with one run of $ranks ranks, `mpi_events` and `wait_states`.
-- Result: call, calls, total_ns, wait_ns and share, which is of all ranks' time.
WITH timed AS (
  SELECT rank, thread, seq, call, least(exit_ns, to_ns) - greatest(enter_ns, from_ns) AS inside_ns, to_ns - from_ns AS window_ns
  FROM windows
  JOIN mpi_events AS e ON e.run = windows.run
  WHERE enter_ns <= to_ns AND coalesce(exit_ns, to_ns) >= from_ns
)
SELECT
  left(call, 100) AS call, count(*) AS calls, sum(inside_ns) AS total_ns, sum(wait_ns - polled_ns) AS wait_ns,
  sum(inside_ns) / nullif(max(window_ns)::DOUBLE * $ranks, 0) AS share
FROM wait_states AS w
RIGHT JOIN timed AS t ON t.rank = w.rank AND t.thread = w.thread AND t.seq = w.seq
GROUP BY call
ORDER BY total_ns DESC, 1
LIMIT 12
