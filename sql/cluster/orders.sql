-- Spreads a merge over a cluster. Each row of `orders` is a partition, and so a task for one executor, which runs the
-- files of sql/match on its epochs and writes the rows to the lake's staging folder.
--
-- Result: for each order's file, the receipt that lists what was written.
SELECT file, execute_order(file) AS receipt
FROM orders
