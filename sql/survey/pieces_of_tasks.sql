-- The bursts that the probe has marked as parts of tasks. No other burst after a call of OpenMP has peers.
--
-- Input:  `loaded`, bursts of one run with their `row` and `anchor`.
-- Result: the columns of `pieces` in match/02_tasks.sql.
SELECT $is_base::BOOLEAN AS is_base, "row", rank, prev_peers, hash(next_call) AS next_call, anchor
FROM loaded
WHERE prev_peers <> 0 AND starts_with(prev_call, 'OMP_')
