-- The totals of all counters in each run of one table, start-up and shut-down aside. One pass serves every drift.sql.
--
-- Result: run, bursts, and for each counter how many of them have it and its sum.
SELECT run::VARCHAR AS run, count(*) AS bursts {{totals}}
FROM {{table}}
WHERE is_between_calls(prev_call, next_call)
GROUP BY run
