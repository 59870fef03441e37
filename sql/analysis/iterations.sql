-- iterations: the outermost loop that each burst lies in, and which iteration of it.
--
-- Example: SELECT iteration, sum(useful_ns) FROM iterations JOIN bursts USING (run, rank, thread, seq) GROUP BY 1
--
-- Input:  `patterns` and `bursts`.
-- Result: run, rank, thread, seq, first_seq (the loop's, in `patterns`) and iteration, from 0. Both are NULL outside loops.
WITH marked AS (
  SELECT b.run, b.rank, b.thread, b.seq, p.first_seq, p.length, p.iterations
  FROM (SELECT * FROM patterns WHERE depth = 0) AS p
  RIGHT JOIN bursts AS b ON b.run = p.run AND b.rank = p.rank AND b.thread = p.thread AND b.seq = p.first_seq
),
carried AS (
  SELECT
    run, rank, thread, seq,
    max(first_seq) OVER so_far AS first_seq,
    -- Loops do not overlap, so the last to begin has the latest end, and the latest end of a first iteration.
    max(first_seq + length) OVER so_far AS second_seq,
    max(first_seq + length * iterations) OVER so_far AS end_seq
  FROM marked
  WINDOW so_far AS (PARTITION BY run, rank, thread ORDER BY seq)
)
SELECT
  run, rank, thread, seq,
  CASE WHEN seq < end_seq THEN first_seq END AS first_seq,
  CASE WHEN seq < end_seq THEN (seq - first_seq) / (second_seq - first_seq) END AS iteration
FROM carried
