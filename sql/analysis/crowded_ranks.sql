-- The ranks that have a nested team of OpenMP, or one with another master than thread 0. The bursts do not say which threads
-- are in such a team.
--
-- Input:  `bursts` of one run.
-- Result: rank.
SELECT DISTINCT rank
FROM bursts
WHERE next_call = 'OMP_Fork' AND (thread > 0 OR prev_call IN ('OMP_Fork', 'OMP_Barrier'))
