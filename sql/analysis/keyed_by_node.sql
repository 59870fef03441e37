-- Gives each burst of `windowed` the node that it ran on, as "#node".
SELECT b.*, t.node AS "#node"
FROM (SELECT * FROM threads WHERE run = $run) AS t
RIGHT JOIN windowed AS b ON b.rank = t.rank AND b.thread = t.thread
