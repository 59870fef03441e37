-- Each base burst with itself and with its twins. `readings` and `consensus` are made of this.
--
-- Input:  `unchanged`: the merged runs that the lake still holds as they were.
-- Result: rank, thread and seq of the base's burst, then run, confidence, and the twin's useful_ns and counters.
WITH places AS (
  SELECT rank, thread, seq, run, rank AS twin_rank, thread AS twin_thread, seq AS twin_seq, 1.0 AS confidence
  FROM merged
  UNION ALL
  -- A merge by the first release has only `run_seq`.
  SELECT rank, thread, seq, run, coalesce(twin_rank, rank), coalesce(twin_thread, thread), coalesce(twin_seq, run_seq), confidence
  FROM matches
)
SELECT p.rank, p.thread, p.seq, p.run, p.confidence, b.useful_ns {{counters}}
FROM places AS p
JOIN bursts AS b ON b.run = p.run AND b.rank = p.twin_rank AND b.thread = p.twin_thread AND b.seq = p.twin_seq
WHERE p.run IN (SELECT run FROM unchanged)
