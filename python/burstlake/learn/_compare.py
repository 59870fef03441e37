"""Says whether the merged counters predict better than those of any one run."""

from functools import cache

import pandas

from .._messages import warn
from ._folds import Folds
from ._regression import Floats, Regressor, mae, r2
from ._set import GROUP, SPLIT, Source, TrainingSet
from ._target import to_learn

MERGED = "merged"


def compare(
    folder: Source, *, by_fold: bool = False, model: Regressor | None = None, progress: bool | None = None
) -> pandas.DataFrame:
    """Cross-validates all features, and then those of each run, on the same rows and folds.

    The frame has a row for each, with these columns:

    - `features`: `merged`, or the name of a run
    - `mae`, `r2`: the mean absolute error and R² over all rows
    - `baseline_mae`: the error of the best constant, or constant for each unit of work, which a model must beat
    - `folds`, and `merged_wins`: in how many of them `merged` has the lower error, unless it has the same features
    - `test_mae`: if `--test-lake` named any, the error there of a model of all other rows

    With `by_fold` it has a row for each `fold` too, and only `mae`, `r2` and `baseline_mae`. A fold is a program.

    >>> learn.compare("training", by_fold=True, model="linear")
    """
    training = to_learn(folder, model)
    folds = Folds(training, model, progress)
    predict = cache(folds.predict)
    sets = feature_sets(training)
    baseline = predict(())
    fold_scores = {name: scores_by_fold(folds, predict(features), baseline) for name, features in sets.items()}
    if by_fold:
        return pandas.concat(fold_scores, names=["features"]).reset_index("features").reset_index(drop=True)

    tested = training.rows[training.is_of_test_lake()]
    results = []
    for name, features in sets.items():
        result = {"features": name, **scores(folds.rows, predict(features), baseline)}
        result["folds"] = len(fold_scores[name])
        wins = (fold_scores[MERGED]["mae"] < fold_scores[name]["mae"]).sum()
        result["merged_wins"] = None if features == sets[MERGED] else wins
        if not tested.empty:
            result["test_mae"] = mae(tested, folds.fit(folds.rows, features).predict(tested))
        results.append(result)
    return pandas.DataFrame(results).astype({"merged_wins": "Int64"})


def held_out(folder: Source, *, model: Regressor | None = None, progress: bool | None = None) -> pandas.DataFrame:
    """The set's rows, with what was `predicted` for each by a model that had not seen its `fold`, and the `baseline`.

    The rows of test lakes are predicted from all others, and their fold is `test`.

    >>> rows = learn.held_out("training")
    >>> learn.plot_predictions(rows)
    """
    training = to_learn(folder, model)
    folds = Folds(training, model, progress)
    rows = folds.rows.assign(fold=folds.names, predicted=folds.predict(training.features), baseline=folds.predict([]))
    tested = training.rows[training.is_of_test_lake()]
    if not tested.empty:
        predicted = folds.fit(folds.rows, training.features).predict(tested)
        baseline = folds.fit(folds.rows, []).predict(tested)
        rows = pandas.concat([rows, tested.assign(fold="test", predicted=predicted, baseline=baseline)])
    return rows.drop(columns=[SPLIT, GROUP]).reset_index(drop=True)


def scores(rows: pandas.DataFrame, predicted: Floats, baseline: Floats) -> dict[str, float]:
    return {"mae": mae(rows, predicted), "r2": r2(rows, predicted), "baseline_mae": mae(rows, baseline)}


def scores_by_fold(folds: Folds, predicted: Floats, baseline: Floats) -> pandas.DataFrame:
    groups = folds.rows.groupby(folds.names)
    return pandas.DataFrame(
        [{"fold": name, **scores(rows, predicted[rows.index], baseline[rows.index])} for name, rows in groups]
    )


def feature_sets(training: TrainingSet) -> dict[str, tuple[str, ...]]:
    """All features, those of each run of the first lake, and any other set that a run of another lake recorded."""
    sets = {MERGED: tuple(training.features)}
    sources = training.card["sources"]
    if "run_counters" not in sources[0]:
        warn("the card does not say which run gave which feature; write the set again to compare the runs")
        return sets
    origins = training.origins
    # Every run has a duration.
    of_all_runs = {column for column in origins.values() if training.counter_name(column) is None}
    of_runs = set()
    for source in sources:
        for run, counters in source["run_counters"].items():
            recorded = of_all_runs.union(counters)
            features = tuple(name for name in training.features if origins[name] in recorded)
            if source is sources[0] or features not in of_runs:
                sets[f"{run} of {source['lake']}" if run in sets else run] = features
                of_runs.add(features)
    return sets
