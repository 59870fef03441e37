-- The totals of all counters in each run of one table, start-up and shut-down aside. One pass serves every drift.sql.
--
-- Result: run, bursts, and for each counter how many of them have it and its sum.
SELECT run::VARCHAR AS run, count(*) AS bursts {{totals}}
FROM {{table}}
WHERE (prev_call IS NULL) = (next_call IS NULL)
GROUP BY run
