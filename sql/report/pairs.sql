-- Up to $points pairs of readings of each shared counter, for a scatter plot.
--
-- Input: `readings`, as for validate/held_out.sql.
WITH numbered AS (
  SELECT run::VARCHAR AS run, counter::VARCHAR AS counter, reference, held_out, row_number() OVER () AS place
  FROM readings
  WHERE reference IS NOT NULL AND held_out IS NOT NULL
)
SELECT run, counter, reference, held_out
FROM numbered
QUALIFY row_number() OVER (PARTITION BY run, counter ORDER BY hash(place::BIGINT)) <= $points
ORDER BY counter, run, place
