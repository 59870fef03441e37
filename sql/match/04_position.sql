-- Aligned epochs pair by position for as long as they are identical. That is the whole of an identical epoch, and the
-- beginning of any other, as in a run that was cut short.
--
-- Input:  `base` and `other` with their keys. `epoch_id` is the base's id at which the aligned epoch begins.
--         $absolute and $relative: the anchor's tolerance.
-- Result: id, twin, and whether the anchors differ.
WITH side_by_side AS (
  SELECT
    base.id,
    other.id AS twin,
    base.epoch_id,
    base.signature_key = other.signature_key AS is_same,
    base.is_paired OR other.is_paired AS is_paired,
    abs(base.anchor - other.anchor) > $absolute + $relative * abs(base.anchor) AS differs
  FROM other
  JOIN base ON base.id = other.epoch_id + other.epoch_seq AND base.epoch_id = other.epoch_id
),
compared AS (
  SELECT *, lowest(epoch_id, CASE WHEN NOT is_same THEN id END) OVER () AS first_difference FROM side_by_side
)
SELECT id, twin, differs
FROM compared
WHERE NOT is_paired AND (first_difference IS NULL OR id < first_difference)
