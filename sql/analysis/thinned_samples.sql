-- The samples of time in a window's bursts, few enough to be the small side of a join.
--
-- Input:  `own_samples`, of one run. One in $every is taken, from $from_ns to $to_ns.
-- Result: rank, thread, seq, time_ns, weight, function, module, loop_address
SELECT rank, thread, seq, time_ns, weight * $every AS weight, function, module, loop_address
FROM own_samples
WHERE event = 'time' AND seq IS NOT NULL AND time_ns BETWEEN $from_ns AND $to_ns AND hash(time_ns) % $every = 0
