-- Each rank's entries of the function $region.
--
-- Result: rank, enter_ns and exit_ns.
SELECT rank, enter_ns, coalesce(exit_ns, enter_ns) AS exit_ns
FROM regions
WHERE thread = 0 AND kind = 'function' AND name = $region
ORDER BY rank, enter_ns
