-- Counts the rows that stay in each slice of time, of all ranks together, so that blocks can be of equal size.
SELECT min(begin_ns) AS first_ns, count(*) AS bursts
FROM judged
WHERE dropped_by IS NULL
GROUP BY floor((begin_ns - $first_ns) / $slice_ns)
ORDER BY first_ns
