-- When the work lies, without start-up and shut-down, which can take most of a short run.
SELECT
  coalesce((SELECT min(begin_ns) FROM between_calls), min(begin_ns)) AS from_ns,
  coalesce((SELECT max(end_ns) FROM between_calls), max(end_ns)) AS to_ns
FROM windowed
