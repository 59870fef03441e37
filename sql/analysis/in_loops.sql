-- Gives each burst the outermost loop that it lies in, and the iteration.
--
-- Input:  a table of bursts, and `stretches` from seq to end_seq. Each is a `step` of the main loop, or a whole loop whose
--         iterations have one `length`. It has a row for each `block` of $block_bursts bursts that it touches, which makes
--         the join fast.
-- Result: its columns, with "#first_seq", "#iteration" and "#is_main", as `iterations.sql` describes them.
SELECT
  b.*,
  s.first_seq AS "#first_seq",
  coalesce(s.step, (b.seq - s.first_seq) / nullif(s.length, 0)) AS "#iteration",
  s.step IS NOT NULL AS "#is_main"
FROM stretches AS s
RIGHT JOIN {{bursts}} AS b
  ON b.run = s.run AND b.rank = s.rank AND b.thread = s.thread AND b.seq / $block_bursts = s.block
    AND b.seq >= s.seq AND b.seq < s.end_seq
