-- One burst in $every, from which the correlations are computed.
--
-- An estimate is a copy of another burst's value, so it becomes NULL here. The burst's other values stay.
--
-- Input: `between_calls`, and `provenance` with a row for each burst and family, whose `counter` is the family's number.
WITH estimates AS (
  SELECT rank, thread, seq {{flags}}
  FROM provenance
  WHERE origin = 'estimated' AND hash(rank, thread, seq) % $every = 0
  GROUP BY rank, thread, seq
)
SELECT b.useful_ns {{counters}}
FROM estimates AS e
RIGHT JOIN between_calls AS b ON b.rank = e.rank AND b.thread = e.thread AND b.seq = e.seq
WHERE hash(b.rank, b.thread, b.seq) % $every = 0 AND b.useful_ns > 0
