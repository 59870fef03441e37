-- What the machine code shows of each hot loop, and what `bottlenecks` has measured.
--
-- Input:  `hot_loops` of $run, and the lake's tables. $varied is a run of `bottlenecks`. Another build can have
--         another loop at the same address, so the code must agree too.
-- Result: a row for each, in order
--   file, line, description, vector_bits, scalar_share, verdict, reason
SELECT l.file, l.line, l.description, l.vector_bits, l.scalar_share, v.verdict, v.reason
FROM hot_loops AS h
LEFT JOIN (SELECT * FROM loops WHERE run = $run) AS l ON l.module = h.module AND l.address = h.address
LEFT JOIN (SELECT * FROM bottlenecks WHERE run = $varied) AS v
  ON v.module = l.module AND v.address = l.address AND v.description = l.description
-- Two libraries can have one name.
QUALIFY row_number() OVER (PARTITION BY h.id ORDER BY l.description) = 1
ORDER BY h.id
