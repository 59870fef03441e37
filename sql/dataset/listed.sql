-- Marks the bursts for which --where holds, if that has a subquery, which can stand only in a WHERE.
--
-- Input:  `described`, and the user's $condition.
-- Result: its columns, and "#is_listed", which is true or NULL.
WITH listed AS (
  SELECT merged.rank, merged.thread, merged.seq, TRUE AS "#is_listed" FROM described AS merged WHERE $condition
)
SELECT d.*, l."#is_listed"
FROM listed AS l
RIGHT JOIN described AS d ON d.rank = l.rank AND d.thread = l.thread AND d.seq = l.seq
