-- Counts what one run's wait states rest on, and what had to be left out. The fault 'useful' counts percent.
--
-- $much_polling = 0.05
SELECT 'message' AS what, fault, count(*) AS count FROM transfers GROUP BY fault
UNION ALL
SELECT 'collective', fault, count(*) FROM collectives GROUP BY fault
UNION ALL
SELECT 'partitioned', CASE WHEN sent_in IS NULL OR received_in IS NULL THEN 'unpaired' END, count(DISTINCT transfer)
FROM partitions
GROUP BY 2
UNION ALL
SELECT 'polling', 'untimed', count(*)
FROM (SELECT 1 FROM polling GROUP BY rank, thread, found_seq HAVING sum(polled_ns) = 0)
UNION ALL
SELECT 'polling', 'useful', round(100 * missed_ns / useful_ns)::BIGINT
FROM (SELECT sum(missed_ns::DOUBLE) AS missed_ns FROM mpi_events)
CROSS JOIN (SELECT nullif(sum(useful_ns::DOUBLE), 0) AS useful_ns FROM bursts)
WHERE missed_ns >= $much_polling * useful_ns
UNION ALL
SELECT 'openmp', NULL, count(*) FROM bursts WHERE $has_workers AND next_call IN ('OMP_Join', 'OMP_Barrier', 'OMP_Lock')
UNION ALL
SELECT 'openmp', 'crowded', count(*) FROM crowded_ranks
UNION ALL
SELECT 'message', 'unrecorded', count(*) FROM mpi_events WHERE $lacks_messages AND kind = 'point_to_point'
UNION ALL
SELECT 'other', 'unfollowed', count(*) FROM mpi_events WHERE kind = 'one_sided' OR (kind = 'collective' AND collective_wait(call) IS NULL)
