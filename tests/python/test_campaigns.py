"""`burstlake.learn` on a campaign of labelled programs."""

import math
import os
import shutil
import uuid
import warnings

import burstlake
import numpy
import pytest
from burstlake import learn
from programs import BURSTS, ONE_RUN, program

# What a miss costs each program, in cycles. No feature shows it, so a model errs by program.
MISS_CYCLES = {"p": 40, "q": 45, "$r_{": 50, "<s>": 55, "t": 60}


@pytest.fixture(scope="module")
def campaign(tmp_path_factory):
    folder = tmp_path_factory.mktemp("campaign")
    for seed, (name, cycles) in enumerate([*MISS_CYCLES.items(), ("p", 40)]):
        lake = program(folder / str(seed), seed, miss_cycles=cycles, runs=ONE_RUN)
        lake.label(program=name, processor="one")
    return burstlake.Lake(folder)


@pytest.fixture(scope="module")
def training(campaign, tmp_path_factory):
    folder = tmp_path_factory.mktemp("training")
    campaign.dataset(folder, target="ipc", split="none")
    return folder


@pytest.fixture(scope="module")
def model(training):
    return learn.fit(training)


@pytest.fixture(scope="module")
def unseen(tmp_path_factory):
    return program(tmp_path_factory.mktemp("unseen") / "new", 9, miss_cycles=52, runs=ONE_RUN)


def test_folds_are_whole_programs_and_each_row_has_a_held_out_prediction(training, capfd):
    assert set(learn.compare(training, by_fold=True, model="linear").fold) == set(MISS_CYCLES)
    assert capfd.readouterr().err == ""
    rows = learn.held_out(training, progress=True)
    assert "0/5" in capfd.readouterr().err
    assert len(rows) == 6 * BURSTS and (rows.fold == rows.group).all()
    error = numpy.average((rows.predicted - rows.target).abs(), weights=rows.weight)
    assert error == pytest.approx(learn.compare(training).mae[0])


def test_a_model_without_skill_does_not_beat_the_baseline_of_a_count(tmp_path):
    # A wrong branch says nothing of the misses, and both grow with the work.
    lakes = [program(tmp_path / str(size), size, size=size, runs=ONE_RUN) for size in (1, 10, 100)]
    lakes[0].dataset(tmp_path / "set", *lakes[1:], target="papi_l1_dcm", features="PAPI_BR_MSP")
    scores = learn.compare(tmp_path / "set")
    assert scores.baseline_mae[0] < scores.mae[0] < 1.5 * scores.baseline_mae[0]


def test_the_costs_are_those_of_the_law(unseen, tmp_path):
    unseen.dataset(tmp_path, target="ipc", split="none")
    model = learn.fit(tmp_path, model="linear")
    costs = model.costs.set_index("event")
    law = {"instructions": 0.5, "PAPI_L1_DCM": 52, "PAPI_L2_DCM": 52}
    assert costs.cycles[list(law)].to_dict() == pytest.approx(law, rel=0.25)
    assert costs.cycles["PAPI_BR_MSP"] < 2 and costs.ns["PAPI_L1_DCM"] == pytest.approx(26, rel=0.25)
    assert (costs.lowest_ns <= costs.ns).all() and (costs.ns <= costs.highest_ns).all()
    unseen.dataset(tmp_path, target="useful_ns", split="none", force=True)
    of_time = learn.fit(tmp_path, model="linear").costs.set_index("event")
    assert of_time.ns.to_dict() == pytest.approx(costs.ns.to_dict(), rel=0.05, abs=0.01)
    bursts = model.predict(unseen).bursts
    assert (bursts.predicted / bursts.target - 1).abs().median() < 0.05
    unseen.dataset(tmp_path, target="papi_l1_dcm", force=True)
    with pytest.raises(burstlake.UsageError, match="a target such as ipc"):
        learn.fit(tmp_path, model="linear")


def test_the_interval_is_that_of_the_worst_program_that_was_left_out(model, unseen):
    times = model.held_out_times
    worst = math.exp(numpy.log(times.predicted_ns / times.measured_ns).abs().max())
    prediction = model.predict(unseen)
    assert 1.05 < worst < 1.3 and prediction.total_high_ns == pytest.approx(worst * prediction.total_ns)
    assert prediction.total_low_ns == pytest.approx(prediction.total_ns / worst)
    assert prediction.total_low_ns < prediction.measured_ns < prediction.total_high_ns


def test_far_fewer_misses_than_were_seen_have_a_time_only_if_those_cost_little(tmp_path):
    quiet = program(tmp_path / "quiet", 3, miss_rate=1e-5, runs=ONE_RUN)
    for cycles, has_time in [(2, True), (5000, False)]:
        lakes = [
            program(tmp_path / f"{cycles}-{seed}", seed, miss_rate=0.5, miss_cycles=cycles, runs=ONE_RUN)
            for seed in (1, 2)
        ]
        lakes[0].dataset(tmp_path / "set", lakes[1], target="ipc", split="none", force=True)
        assert (learn.fit(tmp_path / "set").predict(quiet).total_ns is not None) == has_time


def test_there_is_no_interval_from_few_programs_or_from_folds_that_split_one(campaign, unseen, tmp_path):
    tested = [f"{campaign.path}/{number}/lake" for number in (1, 2)]
    for options, cause in [
        ({"test_lake": tested}, "there are 3"),
        ({"group_by": "lake", "split": "none"}, "not whole"),
    ]:
        campaign.dataset(tmp_path, target="ipc", force=True, **options)
        prediction = learn.fit(tmp_path, model="linear").predict(unseen)
        assert prediction.total_ns > 0 and prediction.total_low_ns is None and cause in prediction.why_no_interval


def test_another_processor_warns_and_has_no_interval(model, unseen, tmp_path):
    lake = burstlake.Lake(shutil.copytree(unseen, tmp_path / "lake"))
    lake.label(processor="one")
    with warnings.catch_warnings():
        warnings.simplefilter("error", burstlake.BurstlakeWarning)
        model.predict(lake)
    lake.label("processor=two")
    with pytest.warns(burstlake.BurstlakeWarning, match="another processor, two, than the training set: one"):
        assert model.predict(lake).total_high_ns is None


def test_a_missing_counter_widens_the_prediction_and_does_not_stop_it(campaign, model, tmp_path):
    poor = program(tmp_path / "poor", 7, runs={"all": ["PAPI_L1_DCM", "PAPI_BR_MSP"]})
    with pytest.warns(burstlake.BurstlakeWarning, match="lacks papi_l2_dcm_per_ins, so this is the prediction of"):
        prediction = model.predict(poor)
    assert prediction.total_ns == pytest.approx(prediction.measured_ns, rel=0.1) and prediction.coverage == 1

    campaign.dataset(tmp_path / "set", poor, target="ipc", keep_missing=True, split="none")
    for kind in ["boosting", "linear"]:
        assert learn.held_out(tmp_path / "set", model=kind).predicted.notna().all()
    with pytest.warns(burstlake.BurstlakeWarning, match="leaves out the features with gaps: papi_l2_dcm_per_ins"):
        assert "PAPI_L2_DCM" not in set(learn.importance(tmp_path / "set", model="linear").counter)
    with_gaps = learn.fit(tmp_path / "set")
    assert with_gaps.predict(poor).bursts.predicted.notna().all()
    assert with_gaps.costs.set_index("event").ns.isna().to_dict()["PAPI_L2_DCM"]
    with pytest.raises(burstlake.UsageError, match="is a campaign"):
        model.predict(campaign)


def test_rows_by_site_predict_the_same_total(campaign, unseen, tmp_path):
    campaign.dataset(tmp_path, target="ipc", rows="site", split="none")
    prediction = learn.fit(tmp_path).predict(unseen)
    assert prediction.bursts.bursts.sum() == BURSTS
    assert prediction.total_ns == pytest.approx(prediction.measured_ns, rel=0.1)


def test_a_site_is_predicted_from_those_of_its_bursts_that_have_the_features(sample, tmp_path):
    lake = burstlake.Lake(shutil.copytree(sample, tmp_path / "lake"))
    lake.merge(no_estimate=True)
    lake.dataset(tmp_path / "set", target="useful_ns", per="none", rows="site", min_duration=0, split="none")
    training = learn.read(tmp_path / "set")
    assert learn.fit(training).predict(lake).measured_ns == training.rows.useful_ns.sum()


def test_lakes_without_labels_are_not_taken_for_different_programs(unseen, tmp_path):
    copies = [shutil.copytree(unseen, tmp_path / "all" / str(number)) for number in range(4)]
    burstlake.Lake(tmp_path / "all").dataset(tmp_path / "set", target="ipc", split="none")
    assert "with its program" in learn.fit(tmp_path / "set", model="linear").predict(copies[0]).why_no_interval


def test_a_saved_model_predicts_the_same_and_a_damaged_one_is_named(model, unseen, tmp_path):
    file = tmp_path / "a.model"
    model.save(file)
    assert learn.Model.load(file).predict(unseen).total_high_ns == model.predict(unseen).total_high_ns
    whole = file.read_bytes()
    other_version = whole.replace(burstlake.__version__.encode(), b"0.0", 1)
    for content, cause in [(whole[:200], "is damaged"), (b"{}", "is no model"), (other_version, "fit the model again")]:
        file.write_bytes(content)
        with pytest.raises(burstlake.Error, match=cause):
            learn.Model.load(file)


def test_plots_show_every_row_and_feature_and_labels_as_text(training, tmp_path):
    axes = learn.plot_predictions(learn.held_out(training, model="linear"))
    axes.figure.savefig(tmp_path / "predictions.png")
    assert sum(len(points.get_offsets()) for points in axes.collections) == 6 * BURSTS
    assert {text.get_text() for text in axes.get_legend().get_texts()} == set(MISS_CYCLES)
    ranking = learn.importance(training, model="linear")
    assert [bar.get_width() for bar in learn.plot_importance(ranking).patches] == pytest.approx(
        list(ranking.importance)
    )


def test_a_set_on_s3_is_learnt_from(campaign, training, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{os.environ['BURSTLAKE_TEST_S3_PORT']}")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "burstlake")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "burstlake-test-secret")
    url = f"s3://test/{uuid.uuid4()}"
    with pytest.raises(burstlake.Error, match="card.json"):
        learn.read(url)
    campaign.dataset(url, target="ipc", split="none")
    assert learn.compare(url, model="linear").equals(learn.compare(training, model="linear"))
