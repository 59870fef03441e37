-- One burst in $every, from which the correlations are computed. Estimates are copies of other bursts' values, so they
-- are left out unless $with_estimates.
SELECT useful_ns {{counters}}
FROM between_calls
WHERE hash(rank, thread, seq) % $every = 0 AND useful_ns > 0 AND ($with_estimates OR origin IN ('measured', 'matched'))
