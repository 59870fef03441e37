"""Trains a model on the output of `burstlake dataset`, and scores it on the test split.

usage: python train.py DIR [PREFIX...]

With prefixes, only the features that start with one of them are used. Needs pandas, pyarrow and scikit-learn.
"""

import json
import sys
from pathlib import Path

import pandas
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import mean_absolute_error, r2_score


def main(folder: Path, prefixes: tuple[str, ...]) -> None:
    card = json.loads((folder / "card.json").read_text())
    features = [name for name in card["features"] if name.startswith(prefixes or "")]
    train, test = (pandas.read_parquet(folder / f"{split}.parquet") for split in ("train", "test"))
    model = HistGradientBoostingRegressor(early_stopping=False, random_state=0)
    model.fit(train[features], train["target"], sample_weight=train["weight"])
    predicted = model.predict(test[features])
    r2 = r2_score(test["target"], predicted, sample_weight=test["weight"])
    error = mean_absolute_error(test["target"], predicted, sample_weight=test["weight"])
    print(f"{len(train)} rows, {len(features)} features: R2 {r2:.3f}, mean absolute error {error:.3f}")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), tuple(sys.argv[2:]))
