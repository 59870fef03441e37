-- Computes the user's expressions for each burst.
--
-- Input:  `described`, and the user's $target and $condition.
-- Result: its columns, with "#target" and "#is_wanted".
SELECT *, CAST($target AS DOUBLE) AS "#target", $condition AS "#is_wanted"
FROM described AS merged
