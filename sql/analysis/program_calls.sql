-- The ways in which each run communicates, by which programs are told apart.
--
-- Result: run, call and function, the innermost of its site. Lines are left out, because they move between builds.
SELECT DISTINCT run, call, split_part(split_part(site, ' < ', 1), ' (', 1) AS function
FROM (SELECT DISTINCT run, call, site FROM mpi_events WHERE kind <> 'other')
