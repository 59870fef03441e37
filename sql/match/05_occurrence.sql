-- Within an epoch, the k-th occurrence of a key meets its k-th occurrence in the other run. The stage runs for
-- `context`, `signature_key` and `previous` (see 01_keys.sql), each time on what is left.
--
-- A key counts only if both runs have it equally often. One more on either side would shift every later pair.
-- `slot(k)` stands for hash(k, ROW_NUMBER() OVER (PARTITION BY k ORDER BY id), COUNT(*) OVER (PARTITION BY k)).
--
-- Input:  `base` and `other` with their keys. $absolute and $relative: the anchor's tolerance.
-- Result: id, twin, and whether the anchors differ.
WITH base_slots AS (
  SELECT id, anchor, slot(hash(epoch_id, {{key}})) OVER (ORDER BY id) AS slot FROM base WHERE NOT is_paired
),
other_slots AS (
  SELECT id, anchor, slot(hash(epoch_id, {{key}})) OVER (ORDER BY id) AS slot FROM other WHERE NOT is_paired
)
SELECT b.id, o.id AS twin, abs(b.anchor - o.anchor) > $absolute + $relative * abs(b.anchor) AS differs
FROM base_slots AS b
JOIN other_slots AS o ON b.slot = o.slot
