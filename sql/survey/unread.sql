-- Finds the ranks of a run that have no reading of any counter.
--
-- Input:  `run_bursts`, the bursts of one run. {{readings}} counts the values of its counters.
-- Result: rank, in order.
SELECT rank FROM run_bursts GROUP BY rank HAVING {{readings}} = 0 ORDER BY rank
