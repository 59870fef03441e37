-- The part of each wait state that lies inside its run's window.
--
-- Input:  `all_waits`, with the columns of `wait_states`, and `windows`.
SELECT
  s.* REPLACE (
    least(begin_ns + wait_ns, to_ns) - greatest(begin_ns, from_ns) AS wait_ns,
    greatest(begin_ns, from_ns) AS begin_ns,
    greatest(least(begin_ns + polled_ns, to_ns) - greatest(begin_ns, from_ns), 0) AS polled_ns
  )
FROM windows
JOIN all_waits AS s ON s.run = windows.run
WHERE begin_ns < to_ns AND begin_ns + wait_ns > from_ns
