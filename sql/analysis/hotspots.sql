-- Where the useful time goes, beside the counters. A rate is a ratio of sums, over the bursts that have both counters.
--
-- Input:  `keyed`: windowed bursts with the columns that they are grouped by. The critical path lasts $path_ns.
--         `path` has its bursts from first_seq to last_seq, within a `block` of $block_bursts that makes the join fast.
--         The balance is over $ranks ranks, or with 0 over those of the group.
-- Result: a row for each group, in order
--   bursts, useful_ns, time_share
--   balance              the mean useful time of a rank over the longest
--   critical_path_share  of the path's length
--   estimated_share, missing_share  of the group's time, the bursts that have an estimated value, or lack one
WITH joined AS (
  SELECT
    b.*,
    CASE WHEN b.seq = p.last_seq THEN p.last_ns WHEN b.seq = p.first_seq THEN p.first_ns WHEN p.rank IS NOT NULL THEN duration_ns END AS "#path_ns"
  FROM path AS p
  RIGHT JOIN keyed AS b
    ON b.rank = p.rank AND b.thread = p.thread AND b.seq / $block_bursts = p.block AND b.seq BETWEEN p.first_seq AND p.last_seq
),
per_rank AS (
  SELECT
    {{keys}},
    count(*) AS bursts,
    sum(useful_ns * "#part") AS rank_ns,
    sum("#path_ns") AS path_ns,
    sum(CASE origin WHEN 'estimated' THEN useful_ns * "#part" ELSE 0 END) AS estimated_ns,
    sum(CASE origin WHEN 'missing' THEN useful_ns * "#part" ELSE 0 END) AS missing_ns
    {{sums}}
  FROM joined
  GROUP BY {{keys}}, rank
)
SELECT
  {{keys}},
  sum(bursts) AS bursts,
  round(sum(rank_ns))::BIGINT AS useful_ns,
  sum(rank_ns) / nullif(sum(sum(rank_ns)) OVER (), 0) AS time_share,
  sum(rank_ns) / coalesce(nullif($ranks, 0), count(*)) / nullif(max(rank_ns), 0) AS balance,
  coalesce(sum(path_ns), 0) / nullif($path_ns, 0) AS critical_path_share
  {{rates}},
  sum(estimated_ns) / nullif(sum(rank_ns), 0) AS estimated_share,
  sum(missing_ns) / nullif(sum(rank_ns), 0) AS missing_share
FROM per_rank
GROUP BY {{keys}}
ORDER BY {{keys}}
