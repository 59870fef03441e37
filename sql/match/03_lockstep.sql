-- Where two runs made the same calls throughout, bursts pair by position. This stands for the next two stages.
--
-- Input:  `base` and `other`, of equal length and numbered by `id`. $absolute and $relative: the anchor's tolerance.
-- Result: id, twin, and whether the anchors differ.
SELECT base.id, other.id AS twin, abs(base.anchor - other.anchor) > $absolute + $relative * abs(base.anchor) AS differs
FROM base
JOIN other ON base.id = other.id
WHERE NOT base.is_paired AND NOT other.is_paired
