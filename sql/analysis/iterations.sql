-- iterations: the outermost loop that each burst lies in, and which iteration of it.
--
-- Example: SELECT iteration, sum(useful_ns) FROM iterations JOIN bursts USING (run, rank, thread, seq) WHERE is_main GROUP BY 1
--
-- Input:  `bursts`, and `stretches` from seq to end_seq. Each is a `step` of the main loop, or a whole loop that repeats
--         exactly, whose second iteration begins at second_seq.
-- Result: run, rank, thread, seq, first_seq (the loop's, in `patterns`) and iteration, from 0. Both are NULL outside loops.
--   is_main  the burst lies in the main loop, where an iteration is the same step on every rank
WITH marked AS (
  SELECT b.run, b.rank, b.thread, b.seq, s.first_seq, s.second_seq, s.end_seq, s.step
  FROM stretches AS s
  RIGHT JOIN bursts AS b ON b.run = s.run AND b.rank = s.rank AND b.thread = s.thread AND b.seq = s.seq
),
carried AS (
  -- Stretches do not overlap, so the last to begin has the largest of each.
  SELECT
    run, rank, thread, seq,
    max(first_seq) OVER so_far AS first_seq,
    max(second_seq) OVER so_far AS second_seq,
    max(end_seq) OVER so_far AS end_seq,
    max(step) OVER so_far AS step,
    max(CASE WHEN step IS NOT NULL THEN end_seq END) OVER so_far AS step_end_seq
  FROM marked
  WINDOW so_far AS (PARTITION BY run, rank, thread ORDER BY seq)
)
SELECT
  run, rank, thread, seq,
  CASE WHEN seq < end_seq THEN first_seq END AS first_seq,
  CASE
    WHEN seq < step_end_seq THEN step
    WHEN seq < end_seq THEN (seq - first_seq) / (second_seq - first_seq)
  END AS iteration,
  coalesce(seq < step_end_seq, FALSE) AS is_main
FROM carried
