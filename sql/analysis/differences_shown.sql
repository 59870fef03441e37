-- The rows of `differences`, as `diff` prints them.
SELECT
  run, site, bursts,
  round(saturation, 2) AS saturation,
  round(saturation_low, 2) AS low,
  round(saturation_high, 2) AS high,
  gain_ns
  {{changes}}
FROM differences
ORDER BY gain_ns DESC, run, site
