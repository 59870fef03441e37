-- Counts what one run's wait states rest on, and what had to be left out.
SELECT 'message' AS what, fault, count(*) AS count FROM transfers GROUP BY fault
UNION ALL
SELECT 'collective', fault, count(*) FROM collectives GROUP BY fault
UNION ALL
SELECT 'partitioned', CASE WHEN sent_in IS NULL OR received_in IS NULL THEN 'unpaired' END, count(DISTINCT transfer)
FROM partitions
GROUP BY 2
