-- The bursts as --target and --where see them. Counts and times are floats, because SQL divides integers without a
-- remainder, which would make every IPC 0, 1 or 2.
--
-- Input:  `labelled`: the merged bursts with their loops and clusters.
-- Result: its columns, with only the counters that are asked for, and those of `metrics`, `iterations` and `clusters`.
SELECT {{columns}}, "#iteration", "#is_main", "#cluster"
FROM labelled
