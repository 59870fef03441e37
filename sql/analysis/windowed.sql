-- The bursts that have a part inside their run's window.
--
-- Input:  a table of bursts, and `windows`.
-- Result: its columns, and "#part", the share of the burst that lies inside. No counter can have that name.
SELECT
  b.*,
  CASE
    WHEN b.begin_ns >= w.from_ns AND b.end_ns <= w.to_ns THEN 1.0
    ELSE (least(b.end_ns, w.to_ns) - greatest(b.begin_ns, w.from_ns))::DOUBLE / b.duration_ns
  END AS "#part"
FROM windows AS w
JOIN {{bursts}} AS b ON b.run = w.run
WHERE (b.begin_ns >= w.from_ns AND b.end_ns <= w.to_ns) OR (b.begin_ns < w.to_ns AND b.end_ns > w.from_ns)
