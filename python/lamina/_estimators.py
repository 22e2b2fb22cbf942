"""The scikit-learn estimators."""

import copy
import html
import json
import os
import sys
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from ._errors import ConfigError, FindingWarning, InputError, InputWarning, UnknownModelError
from ._table import Column, Table, convert_column, convert_inputs, format_cell
from ._worker import Header, borrow_worker

FilePath = str | os.PathLike[str]

# Parameters that describe the run, and are not keys of the config.
RUN_PARAMETERS = ("threads", "time", "verbose")
IMPORTANCE_ROW_COUNT = 256


def to_json(value: Any) -> Any:
    """Convert NumPy values and tuples, such as a parameter grid gives, to JSON's types."""
    return json.loads(json.dumps(value, default=lambda v: v.tolist()))


def write_atomically(path: FilePath, data: bytes) -> None:
    with tempfile.TemporaryDirectory(dir=Path(path).parent) as directory:
        Path(directory, "file").write_bytes(data)
        os.replace(Path(directory, "file"), path)


class Report:
    """A self-contained HTML page, which a notebook displays."""

    def __init__(self, page: str) -> None:
        self.html = page

    def save(self, path: FilePath) -> None:
        write_atomically(path, self.html.encode())

    def _repr_html_(self) -> str:
        # The frame keeps the page's styles out of the notebook.
        return f'<iframe sandbox="allow-scripts" srcdoc="{html.escape(self.html)}" style="width:100%;height:80vh;border:0"></iframe>'


class ProgressBar:
    """A line on standard error, for a run that takes over a second."""

    def __init__(self, verbose: bool | None) -> None:
        self.is_enabled = verbose if verbose is not None else "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
        self.delay, self.is_visible = 0 if verbose else 1, False

    def __call__(self, progress: Header) -> None:
        if self.is_enabled and progress["seconds"] >= self.delay:
            self.is_visible = True
            print(f"\rtraining [{'#' * round(30 * progress['done']):30}] {progress['done']:4.0%}", end="", file=sys.stderr, flush=True)

    def clear(self) -> None:
        if self.is_visible:
            print("\r" + " " * 46, end="\r", file=sys.stderr, flush=True)


class LaminaEstimator(BaseEstimator):  # type: ignore[misc]
    """What the classifier and the regressor share. Any key of Lamina's config is a parameter; None leaves it to the preset."""

    _task: str

    def __init__(
        self,
        *,
        preset: str | None = None,
        hidden: Sequence[int] | str | None = None,
        activation: Sequence[str] | str | None = None,
        epochs: int | None = None,
        lr: float | None = None,
        members: int | None = None,
        folds: int | None = None,
        validation: float | None = None,
        metric: str | None = None,
        seed: int | None = None,
        threads: int | None = None,
        time: float | None = None,
        verbose: bool | None = None,
        **config: Any,
    ) -> None:
        self.preset, self.hidden, self.activation, self.epochs, self.lr = preset, hidden, activation, epochs, lr
        self.members, self.folds, self.validation, self.metric, self.seed = members, folds, validation, metric, seed
        self.threads, self.time, self.verbose = threads, time, verbose
        self._config = config

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {**super().get_params(deep), **self._config}

    def set_params(self, **params: Any) -> Self:
        named = self._get_param_names()
        self._config = {**self._config, **{key: value for key, value in params.items() if key not in named}}
        super().set_params(**{key: value for key, value in params.items() if key in named})
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def __copy__(self) -> Self:
        """The default goes through __getstate__, which computes the importances."""
        duplicate = object.__new__(type(self))
        duplicate.__dict__.update(self.__dict__)
        return duplicate

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model_file")

    def _convert_labels(self, y: Any, is_training: bool) -> list[Column]:
        raise NotImplementedError

    def _describe_labels(self) -> dict[str, Any]:
        """Return what `_adopt_labels` needs besides the model, as JSON."""
        raise NotImplementedError

    def _adopt_labels(self, classes: list[list[str] | None], description: dict[str, Any]) -> None:
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Train on a table. Rows with the same value in `groups` are held out together."""
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        names, columns = convert_inputs(X)
        input_names = names or [f"x{i}" for i in range(len(columns))]
        table = Table(len(columns[0].values), dict(zip(input_names, columns, strict=True)))
        parameters = to_json({key: value for key, value in self.get_params().items() if value is not None})
        config = {key: value for key, value in parameters.items() if key not in RUN_PARAMETERS}
        config["types"] = {name: "category" for name, column in table.columns.items() if column.is_categorical} | config.get("types", {})
        fitted = copy.copy(self)  # A fit that fails leaves the previous one whole.
        labels = fitted._convert_labels(y, is_training=True)
        label_names = list(getattr(y, "columns", [getattr(y, "name", None)]))
        if len(label_names) != len(labels) or not all(name and isinstance(name, str) for name in label_names):
            label_names = ["y"] if len(labels) == 1 else [f"y{i}" for i in range(len(labels))]
        config |= {"task": self._task, "targets": [table.add_column(*pair) for pair in zip(label_names, labels, strict=True)]}
        sample = table.take_evenly(IMPORTANCE_ROW_COUNT)
        if labels[0].texts is not None:
            config["heads"] = {config["targets"][0]: {"classes": labels[0].texts}}
            config["types"][config["targets"][0]] = "category"
            if "positive" in config:
                config["positive"] = format_cell(config["positive"])
        if sample_weight is not None:
            weights = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
            if weights.ndim != 1:
                raise ValueError(f"sample_weight has shape {weights.shape}, expected one weight for each row")
            if not weights.any():
                raise ValueError("sample_weight must contain at least one non-zero number")
            config["row_weight"] = table.add_column("sample_weight", Column(weights))
        if groups is not None:
            config["group"] = table.add_column("group", convert_column(groups))
        if table.row_count == 1:
            raise InputError("a model cannot be trained on 1 sample")

        description = {"inputs": input_names, "has_names": names is not None, "parameters": parameters, **fitted._describe_labels()}
        header = {"operation": "train", "config": config, "seconds": self.time or 0, "metadata": {"python": json.dumps(description)}}
        result, file = self._call(header, table)
        fitted._adopt_model(result, file)
        fitted.findings_, fitted.notes_ = result["findings"], result["notes"] or []
        fitted._importance_sample = sample
        self.__dict__ = fitted.__dict__
        for finding in self.findings_:
            warnings.warn(finding["message"], FindingWarning, stacklevel=2)
        return self

    def _adopt_model(self, result: Header, file: bytes) -> dict[str, Any]:
        """Take a model from the worker, and return the parameters that it was trained with."""
        description = json.loads((result["metadata"] or {}).get("python", "{}"))
        self._adopt_labels(result["classes"], description)
        self._model_file, self._model_id, self._target_names = file, result["model"], result["targets"]
        self._input_names: list[str] = description.get("inputs", result["inputs"])
        self._importance_sample: Table | None = None
        self._importances: dict[str, NDArray[np.float64]] = {}
        self.n_features_in_, self.scores_, self.distillation_ = len(self._input_names), result["scores"], result["distillation"]
        self.__dict__.pop("feature_names_in_", None)
        if description.get("has_names", True):
            self.feature_names_in_ = np.array(self._input_names, object)
        return dict(description.get("parameters", {}))

    def _call(self, header: Header, table: Table | None = None) -> tuple[Header, bytes]:
        table_header, payload = table.encode() if table else ({}, [])
        header = {"model": getattr(self, "_model_id", ""), "threads": int(self.threads or 0), **header, **table_header}
        progress_bar = ProgressBar(self.verbose)
        with borrow_worker() as worker:
            try:
                return worker.call(header, payload, progress_bar)
            except UnknownModelError:
                worker.call({"operation": "load"}, [self._model_file])
                return worker.call(header, payload, progress_bar)
            finally:
                progress_bar.clear()

    def _make_table(self, X: Any, y: Any = None) -> Table:
        """Match X's columns by name if both it and the training data have names, and otherwise by position."""
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        names, columns = convert_inputs(X)
        if names is None or not hasattr(self, "feature_names_in_"):
            if len(columns) != self.n_features_in_:
                raise InputError(
                    f"X has {len(columns)} features, but {type(self).__name__} is expecting {self.n_features_in_} features as input"
                )
            names = self._input_names
        table = Table(len(columns[0].values), dict(zip(names, columns, strict=True)))
        if y is not None:
            for name, column in zip(self._target_names, self._convert_labels(y, is_training=False), strict=True):
                table.columns.pop(name, None)
                table.add_column(name, column)
        return table

    def _predict_columns(self, X: Any, interval: float = 0) -> NDArray[np.float64]:
        result, data = self._call({"operation": "predict", "interval": interval}, self._make_table(X))
        for note in result["notes"] or []:
            warnings.warn(note, InputWarning, stacklevel=3)
        return np.frombuffer(data, "<f8").reshape(-1, result["width"])

    def permutation_importances(self, X: Any, y: Any = None) -> NDArray[np.float64]:
        """Return how much the loss rises when each input is shuffled or, without y, how much the predictions move."""
        return self._measure_importances(self._make_table(X, y))

    def _measure_importances(self, table: Table) -> NDArray[np.float64]:
        by_name = dict(zip(table.columns, self._call({"operation": "importance"}, table)[0]["importances"], strict=True))
        return np.array([by_name.get(name, 0.0) for name in self._input_names])

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Permutation importances on a sample of the training rows, which add up to 1."""
        check_is_fitted(self)
        if not self._importances:
            if self._importance_sample is None:
                raise AttributeError("a loaded model has no training rows; call permutation_importances(X, y)")
            importances = self._measure_importances(self._importance_sample).clip(0)
            self._importances["normalized"] = importances / (importances.sum() or 1)
        return self._importances["normalized"]

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the importances in place of the rows that they come from."""
        if getattr(self, "_importance_sample", None) is None:
            return dict(super().__getstate__())
        _ = self.feature_importances_
        return {**super().__getstate__(), "_importance_sample": None}

    def report(self, X: Any, y: Any) -> Report:
        """Analyze the model on labeled rows."""
        return Report(self._call({"operation": "report"}, self._make_table(X, y))[1].decode())

    def distill(self, X: Any, y: Any = None, *, hidden: Sequence[int] | None = None) -> Self:
        """Return an estimator with one small network that imitates this one. Labels serve only to compare the two."""
        config = {} if hidden is None else {"hidden": to_json(hidden)}
        student = copy.copy(self)
        student._adopt_model(*self._call({"operation": "distill", "config": config}, self._make_table(X, y)))
        student._importance_sample = self._importance_sample
        return student

    def export_onnx(self, path: FilePath) -> None:
        check_is_fitted(self)
        write_atomically(path, self._call({"operation": "export_onnx"})[1])

    def save(self, path: FilePath) -> None:
        """Write an ordinary model file, which `lamina serve` and the Go library also read."""
        check_is_fitted(self)
        write_atomically(path, self._model_file)

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Read a model file from `save`, or from any other interface."""
        estimator, file = cls(), Path(path).read_bytes()
        with borrow_worker() as worker:
            result, _ = worker.call({"operation": "load"}, [file])
        return estimator.set_params(**estimator._adopt_model(result, file))


class LaminaClassifier(ClassifierMixin, LaminaEstimator):  # type: ignore[misc]
    """A calibrated ensemble of neural networks that predicts a class."""

    _task = "classification"

    def _convert_labels(self, y: Any, is_training: bool) -> list[Column]:
        labels = column_or_1d(np.asarray(y), warn=True)
        if labels.dtype.kind == "f":
            check_array(labels, ensure_2d=False, input_name="y")
        column = convert_column(labels.astype(object))
        if (column.values < 0).any():
            raise InputError("y contains missing labels")
        if is_training:
            check_classification_targets(labels)
            self.classes_ = np.unique(labels)
            if len(self.classes_) == 1:
                raise InputError("y has only one class")
        return [column]

    def _describe_labels(self) -> dict[str, Any]:
        return {"classes": [to_json(label) for label in self.classes_], "dtype": self.classes_.dtype.str}

    def _adopt_labels(self, classes: list[list[str] | None], description: dict[str, Any]) -> None:
        if len(classes) != 1 or (texts := classes[0]) is None:
            raise ConfigError("the model does not have one class target; load a regression model with LaminaRegressor")
        self.classes_ = np.array(description.get("classes", texts), description.get("dtype"))
        expected = [format_cell(label) for label in self.classes_.tolist()]
        if sorted(expected) != sorted(texts):
            raise InputError(f"the labels {expected} were read as {texts}; encode them as integers")
        # The model sorts its classes as text, and scikit-learn by value.
        index_of = {text: i for i, text in enumerate(texts)}
        self._model_indexes = np.array([index_of[text] for text in expected])
        self._model_classes = self.classes_[np.argsort(self._model_indexes)]

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each row's class, by the `threshold` parameter if one is set."""
        indexes = self._predict_columns(X)[:, 0].astype(int)
        return np.asarray(self._model_classes[indexes])

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Return each row's probabilities, in the order of `classes_`."""
        probabilities = self._predict_columns(X)[:, 1 + self._model_indexes]
        # They have float32 precision, and scikit-learn expects a sum of 1 in float64.
        return np.asarray(probabilities / probabilities.sum(axis=1, keepdims=True))


class LaminaRegressor(RegressorMixin, LaminaEstimator):  # type: ignore[misc]
    """An ensemble of neural networks that predicts one or more numbers."""

    _task = "regression"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _convert_labels(self, y: Any, is_training: bool) -> list[Column]:
        labels = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        if is_training:
            self._is_vector = labels.ndim == 1
        return [Column(values) for values in labels.reshape(len(labels), -1).T]

    def _describe_labels(self) -> dict[str, Any]:
        return {"is_vector": self._is_vector}

    def _adopt_labels(self, classes: list[list[str] | None], description: dict[str, Any]) -> None:
        if any(classes):
            raise ConfigError("the model has a class target; load it with LaminaClassifier")
        self._is_vector = description.get("is_vector", len(classes) == 1)

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Return the predictions, in the shape that y had."""
        values = self._predict_columns(X)
        return (values[:, 0] if self._is_vector else values).copy()

    def predict_interval(self, X: Any, coverage: float = 0.9) -> NDArray[np.float64]:
        """Return conformal intervals: the shape of `predict`, with a last axis for the lower and the upper bound."""
        if not 0 < coverage < 1:
            raise ConfigError(f"coverage is {coverage}, expected a fraction between 0 and 1")
        bounds = self._predict_columns(X, float(coverage)).reshape(-1, len(self._target_names), 3)[:, :, 1:]
        return (bounds[:, 0] if self._is_vector else bounds).copy()
