"""Learns from a training set, and predicts the compute time of a lake. docs/walk-campaign.md makes both.

usage: python3 predict.py SET LAKE
"""

import sys

from burstlake import learn

training, lake = sys.argv[1:]

scores = learn.compare(training).set_index("features")
print(f"error with the merged counters: {scores.mae['merged'] / 1e3:.0f} µs")
print(f"error with the best single run: {scores.mae.drop('merged').min() / 1e3:.0f} µs")
print(f"error of the baseline: {scores.baseline_mae['merged'] / 1e3:.0f} µs")

prediction = learn.fit(training).predict(lake)
print(f"measured: {prediction.measured_ns / 1e6:.0f} ms")
if prediction.total_ns is None:
    sys.exit("There is no prediction. The warning above says why.")
print(f"predicted: {prediction.total_ns / 1e6:.0f} ms")
if prediction.total_low_ns is None or prediction.total_high_ns is None:
    print(f"no interval: {prediction.why_no_interval}")
else:
    print(f"80% interval: {prediction.total_low_ns / 1e6:.0f} to {prediction.total_high_ns / 1e6:.0f} ms")
