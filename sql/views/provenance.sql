-- provenance: where each value of `merged` comes from.
--
-- Example: SELECT counter, origin, count(*) FROM provenance GROUP BY counter, origin
--
-- A family is a set of counters that come from the same place in every row. That place is the first run that recorded
-- them, unless `substitutes` says otherwise.
--
-- Result: rank, thread, seq, counter (its column), run, run_seq, origin, confidence.
WITH sources AS (
  SELECT rank, thread, seq, run, seq AS run_seq, 'measured' AS origin, 1.0 AS confidence
  FROM merged
  UNION ALL
  SELECT
    rank, thread, seq, run, run_seq,
    CASE method WHEN 'estimate' THEN 'estimated' WHEN 'none' THEN 'missing' ELSE 'matched' END,
    confidence
  FROM matches
),
by_default AS (
  SELECT s.rank, s.thread, s.seq, f.family, f.counter, s.run, s.run_seq, s.origin, s.confidence
  FROM families AS f
  JOIN sources AS s ON s.run = f.first_run
)
SELECT rank, thread, seq, counter, CASE WHEN origin <> 'missing' THEN run END AS run, run_seq, origin, confidence
FROM by_default AS d
WHERE NOT EXISTS (
  SELECT 1 FROM substitutes AS s
  WHERE s.rank = d.rank AND s.thread = d.thread AND s.seq = d.seq AND s.family = d.family
)
UNION ALL
SELECT rank, thread, seq, counter, run, run_seq, origin, confidence
FROM families
JOIN substitutes USING (family)
