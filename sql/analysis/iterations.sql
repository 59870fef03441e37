-- iterations: the outermost loop that each burst lies in, and which iteration of it.
--
-- Example: SELECT iteration, sum(useful_ns) FROM iterations JOIN bursts USING (run, rank, thread, seq) WHERE is_main GROUP BY 1
--
-- Input:  `in_loops`.
-- Result: run, rank, thread, seq, first_seq (the loop's, in `patterns`) and iteration, from 0. Both are NULL outside loops.
--   is_main  the burst lies in the main loop, where an iteration is the same step on every rank
SELECT run, rank, thread, seq, "#first_seq" AS first_seq, "#iteration" AS iteration, "#is_main" AS is_main
FROM in_loops
