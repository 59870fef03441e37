-- Tasks fall between a thread's other bursts wherever it happens to be free. Once they are paired, an epoch whose other bursts are
-- the same in both runs pairs by position.
--
-- Input:  `base` and `other` with their keys and `epoch_id`. $absolute and $relative: the anchor's tolerance.
-- Result: id, twin, and whether the anchors differ.
WITH own AS (
  SELECT id, epoch_id, signature_key, anchor, row_number() OVER (PARTITION BY epoch_id ORDER BY id) AS place, total(epoch_id, 1) OVER () AS bursts
  FROM base
  WHERE NOT is_paired
),
theirs AS (
  SELECT id, epoch_id, signature_key, anchor, row_number() OVER (PARTITION BY epoch_id ORDER BY id) AS place, total(epoch_id, 1) OVER () AS bursts
  FROM other
  WHERE NOT is_paired
),
side_by_side AS (
  SELECT
    own.id,
    theirs.id AS twin,
    abs(own.anchor - theirs.anchor) > $absolute + $relative * abs(own.anchor) AS differs,
    total(own.epoch_id, (own.signature_key <> theirs.signature_key)::INT) OVER () AS differences
  FROM own
  JOIN theirs ON own.epoch_id = theirs.epoch_id AND own.place = theirs.place AND own.bursts = theirs.bursts
)
SELECT id, twin, differs FROM side_by_side WHERE differences = 0
