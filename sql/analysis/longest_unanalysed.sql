-- The ten calls of each run with the most time that was not analysed.
SELECT * FROM unanalysed
QUALIFY row_number() OVER (PARTITION BY run ORDER BY total_ns DESC, call) <= 10
ORDER BY run, total_ns DESC, call
