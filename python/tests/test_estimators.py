import os
import pickle
import signal
import subprocess
import sys
import time

import lamina
import numpy as np
import pandas as pd
import polars as pl
import pytest
from lamina import LaminaClassifier, LaminaRegressor
from sklearn.base import clone
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

pytestmark = pytest.mark.filterwarnings("ignore::lamina.FindingWarning", "ignore::lamina.InputWarning")

QUICK = {"preset": "fast", "folds": 2, "epochs": 30}
EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": "a weight of 2 and a repeated row give different minibatches",
}


@parametrize_with_checks(
    [LaminaClassifier(preset="plain", epochs=40, lr=0.02), LaminaRegressor(preset="plain", epochs=40, lr=0.02)],
    expected_failed_checks=lambda _: EXPECTED_FAILURES,
)
def test_scikit_learn_check(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def frame():
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "size": random.normal(size=400),
            "noise": random.normal(size=400),
            "store": pd.Categorical(random.choice([3, 10, 200], 400)),
            "color": random.choice(np.array(["red", "green", None]), 400),
            "sold": pd.Timestamp("2024-01-01", tz="Asia/Tokyo") + pd.to_timedelta(random.integers(0, 5, 400), "D"),
        }
    )


@pytest.fixture(scope="module")
def price(frame):
    return (100 + 10 * frame["size"] + 20 * (frame["store"] == 10) + np.random.default_rng(1).normal(size=400)).rename("price")


@pytest.fixture(scope="module")
def regressor(frame, price):
    return LaminaRegressor(**QUICK).fit(frame, price)


@pytest.mark.parametrize("classes", [[2, 10, 1], [2.0, 10.0, -1.0], ["b", "NA", "A"], ["2", "10", "1"], [True, False]])
def test_labels_keep_their_type_and_order(classes, tmp_path):
    X = np.random.default_rng(0).uniform(0, len(classes), (300, 1))
    y = np.array(classes)[X[:, 0].astype(int)]
    fitted = LaminaClassifier(**QUICK).fit(X, y)
    fitted.save(tmp_path / "model.lamina")
    for model in fitted, LaminaClassifier.load(tmp_path / "model.lamina"), pickle.loads(pickle.dumps(fitted)):
        assert model.classes_.tolist() == sorted(classes) and model.predict(X).dtype == y.dtype
        assert model.score(X, y) > 0.95 and log_loss(y, model.predict_proba(X)) < 0.2
        assert model.get_params() == fitted.get_params()


def test_pandas_polars_and_reordered_columns_give_the_same_predictions(regressor, frame, price):
    expected = regressor.predict(frame)
    assert regressor.score(frame, price) > 0.97
    polars_frame = pl.from_pandas(frame.astype({"store": int}))
    for X in polars_frame, frame[frame.columns[::-1]], frame.astype({"size": "Float64", "color": "string"}), frame.to_numpy():
        np.testing.assert_array_equal(regressor.predict(X), expected)
    np.testing.assert_array_equal(regressor.predict(frame[7:8]), expected[7:8])


def test_an_integer_categorical_is_a_category(regressor, frame):
    with pytest.warns(lamina.InputWarning, match="not seen in training"):
        regressor.predict(frame[:1].assign(store=11))


def test_intervals_and_importances(regressor, frame, price):
    low, high = regressor.predict_interval(frame, 0.8).T
    assert 0.75 < np.mean((low <= price) & (price <= high)) < 0.95
    assert set(np.argsort(regressor.feature_importances_)[-2:]) == {0, 2}
    restored = pickle.loads(pickle.dumps(regressor))
    assert restored._importance_sample is None
    np.testing.assert_array_equal(restored.feature_importances_, regressor.feature_importances_)
    assert regressor.permutation_importances(frame, price)[1] < 0.1 * regressor.permutation_importances(frame, price)[0]


def test_report_and_onnx(regressor, frame, price, tmp_path):
    report = regressor.report(frame, price)
    assert "price" in report.html and report._repr_html_().startswith("<iframe sandbox")
    regressor.export_onnx(tmp_path / "model.onnx")
    assert b"price_pred" in (tmp_path / "model.onnx").read_bytes()


def test_distillation_gives_a_smaller_estimator(regressor, frame, price):
    student = regressor.distill(frame, hidden=[16])
    assert student.score(frame, price) > 0.95 and len(student._model_file) < len(regressor._model_file)
    assert student.distillation_["settings"]["hidden"] == [16] and regressor.distillation_ is None
    assert student.predict_interval(frame).shape == (len(frame), 2)


def test_weights_and_groups():
    X, y = np.random.default_rng(0).normal(size=(300, 1)), np.arange(300) % 2
    model = LaminaClassifier(**QUICK).fit(X, y, sample_weight=1 + 3 * y, groups=np.arange(300) // 10)
    assert abs(model.predict_proba(X)[:, 1].mean() - 0.8) < 0.07
    assert model.scores_["y"]["unseen"][0]["columns"] == ["group"]


def test_findings_are_warnings(frame, price):
    with pytest.warns(lamina.FindingWarning, match="with_tax"):
        model = LaminaRegressor(**QUICK).fit(frame.assign(with_tax=1.2 * price), price)
    assert model.findings_[0]["kind"] == "leak"


def test_errors_are_typed_and_keep_the_previous_model(regressor, frame, price):
    with pytest.raises(lamina.InputError) as error:
        regressor.predict(frame.drop(columns="size"))
    assert (error.value.code, error.value.column) == ("missing_column", "size")
    model = pickle.loads(pickle.dumps(regressor))
    with pytest.raises(lamina.ConfigError, match="weight_decay"):
        model.set_params(weight_decy=0.1).fit(frame, price)
    np.testing.assert_array_equal(model.predict(frame), regressor.predict(frame))
    with pytest.raises(lamina.DivergedError):
        LaminaRegressor(preset="plain", optimizer="sgd", lr=1e6).fit(frame, price)


def test_pipeline_grid_search_and_parallel_cross_validation(frame, price):
    X = frame[["size", "noise"]].to_numpy()
    pipeline = make_pipeline(StandardScaler(), LaminaRegressor(**QUICK, weight_decay=0.1))
    assert clone(pipeline).get_params()["laminaregressor__weight_decay"] == 0.1
    search = GridSearchCV(pipeline, {"laminaregressor__lr": np.array([1e-7, 0.02]), "laminaregressor__hidden": [(16,)]}, cv=2)
    assert search.fit(X, np.abs(X[:, 0])).best_params_["laminaregressor__lr"] == 0.02
    assert cross_val_score(LaminaRegressor(**QUICK), frame, price, cv=2, n_jobs=2).min() > 0.9


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return state != "" and not state.startswith("Z")


def test_embedding_column_is_a_vector():
    vectors = np.random.default_rng(0).normal(size=(300, 1100)).astype(np.float32)
    y = np.arange(300) % 2
    vectors += 0.3 * y[:, None]
    model = LaminaClassifier(**QUICK).fit(pd.DataFrame({"embedding": [None, *vectors[1:200]]}), y[:200])
    assert model.score(pd.DataFrame({"embedding": list(vectors[200:])}), y[200:]) > 0.9
    expected = model.predict_proba(pd.DataFrame({"embedding": vectors[200:].tolist()}))
    np.testing.assert_array_equal(model.predict_proba(pl.DataFrame({"embedding": vectors[200:]})), expected)
    with pytest.raises(lamina.InputError, match="row 2.*has 5 numbers, expected 1100"):
        model.predict(pd.DataFrame({"embedding": [vectors[0], vectors[1, :5]]}))


LONG_FIT = """
import numpy as np, lamina, lamina._worker
X = np.random.default_rng(0).normal(size=(200, 2))
model = lamina.LaminaRegressor(preset="plain", epochs=1).fit(X, X[:, 0] * X[:, 1])
print(lamina._worker._idle_workers[0].process.pid, flush=True)
try:
    lamina.LaminaRegressor(preset="plain", epochs=10**8, validation=0, verbose=True).fit(X, X[:, 0])
except KeyboardInterrupt:
    print(len(model.predict(X)))
"""


@pytest.mark.skipif(os.name != "posix", reason="it sends signals")
@pytest.mark.parametrize(("signal_name", "expected_output"), [("SIGINT", "200\n"), ("SIGKILL", "")])
def test_no_process_outlives_an_interrupted_fit(signal_name, expected_output):
    with subprocess.Popen(
        [sys.executable, "-W", "ignore", "-c", LONG_FIT], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as python:
        worker_pid = int(python.stdout.readline())
        assert "training" in python.stderr.read(20)
        python.send_signal(getattr(signal, signal_name))
        assert python.communicate(timeout=30)[0] == expected_output
    deadline = time.monotonic() + 30
    while is_running(worker_pid):
        assert time.monotonic() < deadline
        time.sleep(0.05)
