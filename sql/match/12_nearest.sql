-- A burst that is left pairs with a free burst of its epoch and site that has the values of its nearest
-- donor, which 11_estimate.sql found by anchor or else by duration and position. Rivals with those values meet in
-- order, so each is used at most once. Without an anchor, the whole signature must be the same.
--
-- Input:  `base` and `other` with their keys, and `estimates`. {{key}} is `site_key` or `signature_key`.
--         $absolute and $relative: the anchor's tolerance.
-- Result: id, twin, confidence, and whether the anchors differ.
WITH wanted AS (
  SELECT
    base.id,
    base.anchor,
    estimates.confidence,
    hash(base.epoch_id, base.{{key}}, estimates.fingerprint) AS class
  FROM estimates
  JOIN base ON base.id = estimates.id
  WHERE estimates.scale = 1 AND NOT base.is_paired
),
base_slots AS (
  SELECT *, hash(class, occurrence(class) OVER (ORDER BY id)) AS slot FROM wanted
),
free AS (
  SELECT id, anchor, hash(epoch_id, {{key}}, fingerprint) AS class FROM other WHERE NOT is_paired
),
other_slots AS (
  SELECT *, hash(class, occurrence(class) OVER (ORDER BY id)) AS slot FROM free
)
SELECT b.id, o.id AS twin, b.confidence, abs(b.anchor - o.anchor) > $absolute + $relative * abs(b.anchor) AS differs
FROM base_slots AS b
JOIN other_slots AS o ON b.slot = o.slot
