"""`burstlake.learn`, on made-up programs whose cycles follow a known law."""

import json
import pickle
import random
import re

import burstlake
import pandas
import pytest
from burstlake import learn
from burstlake.learn._regression import Regression
from programs import BURSTS, ONE_RUN, program
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


@pytest.fixture(scope="module")
def lakes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    return [program(folder / name, seed) for seed, name in enumerate("pqr")]


@pytest.fixture(scope="module")
def training(lakes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("training")
    lakes[0].dataset(folder, target="1 / ipc")
    return folder


def test_the_merge_wins_where_two_runs_each_hold_a_cause(training):
    scores = learn.compare(training).set_index("features")
    assert list(scores.index) == ["merged", "a", "b", "c"]
    assert scores.r2["merged"] > 0.9 and 0.3 < scores.r2["a"] < 0.6 and scores.r2["c"] < 0.05
    assert pandas.isna(scores.merged_wins["merged"]) and list(scores.merged_wins[1:]) == [4, 4, 4]
    assert scores.baseline_mae.nunique() == 1 and scores.mae["merged"] < scores.baseline_mae["merged"] / 3
    assert learn.compare(training, model=make_pipeline(StandardScaler(), LinearRegression())).mae[0] < 1e-4


def test_folds_are_programs_and_a_test_lake_is_in_none(lakes, tmp_path):
    lakes[0].dataset(tmp_path, lakes[1], test_lake=lakes[2], target="1 / ipc")
    folds = learn.compare(tmp_path, by_fold=True, model=LinearRegression())
    assert set(folds.fold) == {lakes[0].path, lakes[1].path}
    scores = learn.compare(tmp_path, model=LinearRegression())
    assert scores.test_mae[0] < 1e-4 and scores.test_mae[1] > 0.1


def test_the_counter_without_effect_ranks_last_and_its_run_is_spared(training, tmp_path):
    ranking = learn.importance(training, model=LinearRegression())
    assert set(ranking.feature[2:]) == {"papi_br_msp_per_ins", "size"} and "PAPI_BR_MSP" in set(ranking.counter[2:])
    assert ranking.importance[2:].abs().max() < 1e-4 < 0.1 < ranking.importance[1]
    choice = learn.fewest_runs(training)
    assert (choice.runs, choice.features) == (2, ["papi_l1_dcm_per_ins", "papi_l2_dcm_per_ins", "size"])
    burstlake.Lake(tmp_path / "new").plan(*choice.counters, slots=choice.slots, anchor=choice.anchors, output=tmp_path)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["run1.xml", "run2.xml"]


def test_a_model_predicts_the_time_of_a_larger_program_that_counted_no_cycles(training, tmp_path):
    model = pickle.loads(pickle.dumps(learn.fit(training)))
    assert model.test_mae < model.baseline_mae / 3
    with pytest.warns(burstlake.BurstlakeWarning, match="lacks PAPI_TOT_CYC"):
        prediction = model.predict(program(tmp_path / "new", seed=9, size=10, with_cycles=False))
    assert len(prediction.bursts) == BURSTS and prediction.bursts.target.isna().all()
    assert prediction.total_ns == pytest.approx(prediction.measured_ns, rel=0.02)
    assert prediction.coverage == 1


def test_the_predicted_time_of_the_training_rows_is_their_own_without_a_measure_of_work(sample, tmp_path):
    sample.dataset(tmp_path, target="sim_l1_miss / sw_loads", per="none", split="none")
    prediction = learn.fit(tmp_path).predict(sample)
    assert prediction.total_ns == pytest.approx(prediction.measured_ns, rel=0.02)


@pytest.fixture(scope="module")
def campaign(tmp_path_factory):
    """Programs whose bursts differ 10,000 times in size, and 20 times in their misses."""
    folder = tmp_path_factory.mktemp("campaign")
    kinds = [(1, 0.002), (10_000, 0.04), (100, 0.01), (1000, 0.005)]
    return [
        program(folder / str(seed), seed, size=size, miss_rate=rate, runs=ONE_RUN)
        for seed, (size, rate) in enumerate(kinds)
    ]


@pytest.mark.parametrize(
    ("options", "model"),
    [
        ({"split": "none", "equal_lakes": True}, None),
        ({"split": "none", "per": "none"}, None),
        ({"split": "time", "per": "PAPI_BR_MSP"}, LinearRegression()),
    ],
    ids=["rates", "counts", "own model"],
)
def test_the_time_of_an_unseen_program_is_right_for_every_kind_of_set(campaign, tmp_path, options, model):
    campaign[0].dataset(tmp_path, *campaign[1:3], target="ipc", **options)
    fitted = learn.fit(tmp_path, model=model)
    assert fitted.time_error < fitted.time_baseline_error
    prediction = fitted.predict(campaign[3])
    assert prediction.total_ns == pytest.approx(prediction.measured_ns, rel=0.2)
    assert prediction.bursts.predicted_ns.sum() == pytest.approx(prediction.total_ns)


def test_there_is_no_time_where_the_model_loses_to_a_constant_on_whole_lakes(tmp_path):
    # Within each lake the misses explain the time. But one has ten times as many, at a tenth of the cost.
    few = program(tmp_path / "few", 1, miss_rate=0.004, miss_cycles=500, runs=ONE_RUN)
    many = program(tmp_path / "many", 2, miss_rate=0.04, miss_cycles=50, runs=ONE_RUN)
    few.dataset(tmp_path / "set", many, target="ipc", split="none")
    model = learn.fit(tmp_path / "set")
    assert model.time_error > model.time_baseline_error
    with pytest.warns(burstlake.BurstlakeWarning, match="total_ns is None: .* loses to a constant time"):
        prediction = model.predict(few)
    assert prediction.total_ns is None and prediction.bursts.predicted_ns.isna().all()
    assert prediction.bursts.predicted.notna().all()


def test_there_is_no_time_for_a_program_far_from_all_training_rows(training, tmp_path):
    far = program(tmp_path / "far", 1, miss_rate=0.5, runs=ONE_RUN)
    with pytest.warns(burstlake.BurstlakeWarning, match="total_ns is None: .* far from all training rows"):
        assert learn.fit(training).predict(far).total_ns is None


def test_a_disputed_counter_gives_no_time_and_is_no_feature_of_an_older_set(training, tmp_path):
    lake = program(tmp_path / "new", seed=5, runs=ONE_RUN)
    # Another run counts ten times as many of the last counter, PAPI_BR_MSP.
    trace = (tmp_path / "new" / "all.prv").read_text()
    (tmp_path / "more.prv").write_text(re.sub(r"(:42000005:[1-9]\d*)", r"\g<1>0", trace))
    (tmp_path / "more.pcf").write_text((tmp_path / "new" / "all.pcf").read_text())
    lake.merge(tmp_path / "more.prv")
    with pytest.warns(burstlake.BurstlakeWarning, match="papi_br_msp is disputed"):
        lake.sql("SELECT sum(papi_br_msp) FROM merged")
    with pytest.warns(burstlake.BurstlakeWarning, match="total_ns is None: the lake's runs disagree on papi_br_msp"):
        assert learn.fit(training).predict(lake).total_ns is None

    lake.dataset(tmp_path / "set", target="ipc", features=ONE_RUN["all"])
    assert "papi_br_msp_per_ins" in learn.fit(tmp_path / "set").features
    card = json.loads((tmp_path / "set" / "card.json").read_text())
    del card["options"]["features"], card["sources"][0]["disputed"]
    (tmp_path / "set" / "card.json").write_text(json.dumps(card))
    with pytest.warns(burstlake.BurstlakeWarning, match="left out, .*: papi_br_msp_per_ins"):
        assert learn.fit(tmp_path / "set").features == ["papi_l1_dcm_per_ins", "papi_l2_dcm_per_ins"]


def test_a_card_s_window_is_named_and_coverage_is_of_the_whole_lake(lakes, tmp_path):
    lakes[0].dataset(tmp_path, target="ipc", to="10ms", split="none")
    model = learn.fit(tmp_path, model=LinearRegression())
    with pytest.warns(burstlake.BurstlakeWarning, match="the card's window"):
        prediction = model.predict(lakes[0])
    assert prediction.coverage == pytest.approx(len(prediction.bursts) / BURSTS, abs=0.03) and prediction.coverage < 0.5
    with pytest.raises(TypeError, match="test_lake"):
        model.predict(lakes[0], test_lake=lakes[1])
    with pytest.raises(burstlake.UsageError, match="after the output"):
        lakes[0].dataset(tmp_path, lake=lakes, target="ipc")


def test_the_baseline_of_a_sum_does_not_depend_on_its_spelling(sample, tmp_path):
    baselines = []
    for target in ["cpu_time_ns", "merged.cpu_time_ns", "cpu_time_ns + 0"]:
        sample.dataset(tmp_path, target=target, per="sw_blocks", force=True)
        baselines.append(learn.fit(tmp_path, model=LinearRegression()).baseline_mae)
    assert baselines[0] == baselines[1] == baselines[2]


def test_a_lake_without_the_features_is_refused_with_a_plan(training, sample):
    with pytest.raises(burstlake.Error, match="burstlake plan .*PAPI_L2_DCM"):
        learn.fit(training).predict(sample)


def test_a_folder_that_is_no_whole_training_set_is_refused(lakes, tmp_path):
    with pytest.raises(burstlake.Error, match="is no training set"):
        learn.compare(tmp_path)
    lakes[0].dataset(tmp_path, target="ipc")
    pandas.read_parquet(tmp_path / "train.parquet").head(3).to_parquet(tmp_path / "train.parquet")
    with pytest.raises(burstlake.Error, match="train.parquet does not have the rows"):
        learn.fit(tmp_path)


def test_a_few_bursts_with_little_work_and_much_time_make_no_prediction_diverge():
    draw = random.Random(1)
    usual = [{"x": 0, "work": 1e6, "target": 1e6 * (1 + draw.random())} for _ in range(20_000)]
    stalled = [{"x": 1, "work": 3e4, "target": 1e8 * (1 + draw.random())} for _ in range(20)]
    rows = pandas.DataFrame(usual + stalled).assign(weight=1.0, lake="one")
    predicted = Regression(rows, ["x"], "target", is_a_sum=True, model=None).predict(rows)
    assert predicted.sum() == pytest.approx(rows["target"].sum(), rel=0.01)
