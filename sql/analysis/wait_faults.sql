-- Counts what one run's wait states rest on, and what had to be left out.
SELECT 'message' AS what, fault, count(*) AS count FROM transfers GROUP BY fault
UNION ALL
SELECT 'collective', CASE WHEN NOT is_paired THEN 'unpaired' END, count(*) FROM collectives GROUP BY 2
