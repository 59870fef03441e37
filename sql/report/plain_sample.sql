-- As correlation_sample.sql, for a run that is not merged and so has no estimates.
SELECT b.useful_ns {{counters}}
FROM between_calls AS b
WHERE hash(b.rank, b.thread, b.seq) % $every = 0 AND b.useful_ns > 0
