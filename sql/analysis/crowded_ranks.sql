-- The ranks that have several teams of OpenMP at once: nested ones, or those of several masters. The bursts do not say which
-- threads are in which team.
--
-- Input:  `bursts` of one run. Without $has_workers there are none.
-- Result: rank.
SELECT DISTINCT rank
FROM bursts
WHERE $has_workers AND next_call = 'OMP_Fork' AND (thread > 0 OR prev_call IN ('OMP_Fork', 'OMP_Barrier'))
