-- Counts the rows and the time that each filter removes. The row whose `dropped_by` is NULL is what stays.
SELECT dropped_by, count(*) AS bursts, sum(useful_ns * "#part") AS useful_ns, min(begin_ns) AS first_ns, max(begin_ns) AS last_ns
FROM judged
GROUP BY dropped_by
