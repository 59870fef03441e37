-- Gives each burst the cluster of the cell that it lies in.
--
-- Input:  `points`, and `cells` of $x_side by $y_side.
-- Result: the columns of `points`, and "#cluster", which is NULL for noise.
SELECT p.*, c.cluster AS "#cluster"
FROM cells AS c
RIGHT JOIN points AS p ON c.x = floor(p."#x" / $x_side)::BIGINT AND c.y = floor(p."#y" / $y_side)::BIGINT
