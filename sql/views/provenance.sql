-- provenance: where each value of `merged` comes from.
--
-- Example: SELECT counter, origin, count(*) FROM provenance GROUP BY counter, origin
--
-- A family is a set of counters that come from the same place in every row. That place is the first run that recorded
-- them, unless `substitutes` says otherwise.
--
-- Result: rank, thread, seq, counter (its column), run, run_seq, origin, confidence, twin_rank, twin_thread, twin_seq.
WITH sources AS (
  SELECT
    rank, thread, seq, run, seq AS run_seq, 'measured' AS origin, 1.0 AS confidence,
    rank AS twin_rank, thread AS twin_thread, seq AS twin_seq
  FROM merged
  UNION ALL
  SELECT
    rank, thread, seq, run, run_seq,
    CASE method WHEN 'estimate' THEN 'estimated' WHEN 'none' THEN 'missing' ELSE 'matched' END,
    confidence, twin_rank, twin_thread, twin_seq
  FROM matches
),
by_default AS (
  SELECT s.*, f.family, f.counter FROM families AS f JOIN sources AS s ON s.run = f.first_run
),
all_values AS (
  SELECT rank, thread, seq, counter, run, run_seq, origin, confidence, twin_rank, twin_thread, twin_seq
  FROM by_default AS d
  WHERE NOT EXISTS (
    SELECT 1 FROM substitutes AS s
    WHERE s.rank = d.rank AND s.thread = d.thread AND s.seq = d.seq AND s.family = d.family
  )
  UNION ALL
  SELECT rank, thread, seq, counter, run, run_seq, origin, confidence, twin_rank, twin_thread, twin_seq
  FROM families
  JOIN substitutes USING (family)
)
SELECT
  rank, thread, seq, counter, CASE WHEN origin <> 'missing' THEN run END AS run, run_seq, origin, confidence,
  -- A merge by the first release has only `run_seq`.
  CASE WHEN run_seq IS NULL THEN twin_rank ELSE rank END AS twin_rank,
  CASE WHEN run_seq IS NULL THEN twin_thread ELSE thread END AS twin_thread,
  coalesce(run_seq, twin_seq) AS twin_seq
FROM all_values
