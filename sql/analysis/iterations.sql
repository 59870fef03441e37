-- iterations: the outermost loop that each burst lies in, and which iteration of it.
--
-- Example: SELECT iteration, sum(useful_ns) FROM iterations JOIN bursts USING (run, rank, thread, seq) WHERE is_main GROUP BY 1
--
-- Input:  `bursts`, and `stretches` from seq to end_seq. Each is a `step` of the main loop, or a whole loop whose iterations
--         have one `length`. It has a row for each `block` of $block_bursts bursts that it touches, which makes the join fast.
-- Result: run, rank, thread, seq, first_seq (the loop's, in `patterns`) and iteration, from 0. Both are NULL outside loops.
--   is_main  the burst lies in the main loop, where an iteration is the same step on every rank
SELECT
  b.run, b.rank, b.thread, b.seq, first_seq,
  coalesce(step, (b.seq - first_seq) / nullif(length, 0)) AS iteration,
  step IS NOT NULL AS is_main
FROM stretches AS s
RIGHT JOIN bursts AS b
  ON b.run = s.run AND b.rank = s.rank AND b.thread = s.thread AND b.seq / $block_bursts = s.block
    AND b.seq >= s.seq AND b.seq < s.end_seq
