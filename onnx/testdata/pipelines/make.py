"""Write the graphs in this directory, with rows and ONNX Runtime's outputs for them.

Needs scikit-learn, pandas, skl2onnx and onnxruntime. The select_* and image_* graphs are built
by hand from the operators that PyTorch's exporters write.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import pandas as pd
from onnx import helper, numpy_helper
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor, SGDClassifier
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

DIRECTORY = Path(__file__).parent
ROW_COUNT = 6
random = np.random.default_rng(1)
cases: dict[str, Any] = {}


def record_case(name: str, model: onnx.ModelProto, feed: dict[str, Any], rows: Any, classes: Any = None, **options: Any) -> None:
    model.graph.name = name
    onnx.save(model, DIRECTORY / f"{name}.onnx")
    outputs = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feed)[-1]
    if isinstance(outputs, list):
        outputs = [list(row.values()) for row in outputs]
    cases[name] = {"rows": rows, "outputs": np.asarray(outputs, float).reshape(len(rows), -1).tolist(), "options": options}
    if classes is not None:
        cases[name]["classes"] = [str(label) for label in classes]


def add_sklearn_case(name: str, x: Any, y: Any, *steps: Any, test: Any = None) -> None:
    pipeline = make_pipeline(*steps).fit(x, y)
    test = (x if test is None else test)[:ROW_COUNT]
    is_frame = isinstance(test, pd.DataFrame)
    feed = {column: test[[column]].to_numpy() for column in test} if is_frame else {"X": test}
    rows = [[None if pd.isna(cell) else cell for cell in row] for row in pd.DataFrame(test).astype(object).to_numpy().tolist()]
    is_multilabel = np.ndim(y) == 2
    is_float64 = not is_frame and x.dtype == np.float64  # ONNX Runtime has no float64 ZipMap.
    model = to_onnx(pipeline, x[:1], options={"zipmap": False} if is_multilabel or is_float64 else None)
    record_case(name, model, feed, rows, None if is_multilabel else getattr(pipeline, "classes_", None))


def build_graph(shape: list[int], dtype: Any, *steps: tuple[str, list[Any], dict[str, Any]]) -> onnx.ModelProto:
    nodes, weights = [], []
    for i, (op, constants, attributes) in enumerate(steps):
        tensors = [numpy_helper.from_array(np.asarray(c), f"w{i}_{j}") for j, c in enumerate(constants)]
        weights += tensors
        nodes.append(helper.make_node(op, [f"v{i}"] + [t.name for t in tensors], [f"v{i + 1}"], **attributes))
    graph_input = helper.make_tensor_value_info("v0", helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), ["n", *shape])
    graph_output = helper.make_tensor_value_info(f"v{len(steps)}", onnx.TensorProto.FLOAT, None)
    graph = helper.make_graph(nodes, "graph", [graph_input], [graph_output], weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def make_step(op: str, *constants: Any, **attributes: Any) -> tuple[str, list[Any], dict[str, Any]]:
    return op, list(constants), attributes


def make_linear(input_count: int, output_count: int) -> tuple[str, list[Any], dict[str, Any]]:
    weights = random.normal(size=(output_count, input_count + 1)).astype("f") / np.float32(input_count**0.5)
    return make_step("Gemm", weights[:, 1:], weights[:, 0], transB=1)


def add_image_case(name: str, shape: list[int], convert: Any, *steps: Any, **options: Any) -> None:
    """convert turns [N, height, width, channels] bytes into the graph's input."""
    pixels = random.integers(0, 256, (2, *shape), dtype=np.uint8)
    x = convert(pixels)
    layers = [make_step("Flatten"), make_linear(int(np.prod(shape)), 4), make_step("Relu"), make_linear(4, 3), make_step("Softmax")]
    model = build_graph(list(x.shape[1:]), x.dtype, *steps, *layers)
    record_case(name, model, {"v0": x}, [[image.ravel().tolist()] for image in pixels], range(3), Image=options)


frame = pd.DataFrame(
    {
        "size": random.normal(50, 9, 90).round().astype("f"),
        "city": random.choice(["Oslo", "Bern", "São Paulo"], 90).astype(object),
        "floor": random.choice([1, 2, 10], 90),
        "age": random.normal(size=90).round(2).astype("f"),
        "pet": random.choice(["no", "yes", ""], 90).astype(object),
    }
)
numbers = frame[["size", "floor", "age"]].to_numpy("f")
score = (frame["size"] / 9 + (frame["city"] == "Oslo") + frame["age"]).to_numpy()
bands = np.array(["low", "mid", "high"])[np.digitize(score, np.quantile(score, [0.3, 0.6]))]
unseen, with_gaps = frame.copy(), numbers.copy()
unseen.loc[:1, "city"], unseen.loc[2, "floor"], unseen.loc[3, "pet"], with_gaps[::3, 1] = ["Lima", ""], 7, "", np.nan
small = {"hidden_layer_sizes": (4,), "max_iter": 20, "random_state": 1}

scaled = (StandardScaler(), ["size", "age"])
add_sklearn_case(
    "one_hot",
    frame,
    bands,
    make_column_transformer(
        scaled, (OneHotEncoder(handle_unknown="ignore"), ["city", "pet"]), (OneHotEncoder(handle_unknown="ignore"), ["floor"])
    ),
    MLPClassifier(**small),
    test=unseen,
)
imputed = make_pipeline(SimpleImputer(strategy="most_frequent", missing_values=""), OneHotEncoder(drop="first", sparse_output=False))
add_sklearn_case(
    "one_hot_imputed",
    frame,
    score,
    make_column_transformer((imputed, ["city", "pet"]), remainder="passthrough"),
    StandardScaler(),
    MLPRegressor(**small),
    test=unseen[1:].replace({"floor": {7: 2}}),
)
add_sklearn_case(
    "one_hot_text_matrix",
    frame[["city", "pet"]].to_numpy(str),
    (score > 6).astype(int),
    OneHotEncoder(drop="if_binary"),
    LogisticRegression(),
)
add_sklearn_case(
    "one_hot_float_matrix",
    with_gaps,
    score,
    make_column_transformer((make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder()), [1]), remainder="passthrough"),
    LinearRegression(),
)
add_sklearn_case(
    "ordinal",
    frame[["city", "age"]],
    score,
    make_column_transformer((OrdinalEncoder(), ["city"]), remainder="passthrough"),
    LinearRegression(),
)
add_sklearn_case("logistic_float64", numbers.astype("d"), (score > 6).astype(int), LogisticRegression())
add_sklearn_case("one_vs_rest", numbers, bands, StandardScaler(), SGDClassifier(loss="log_loss", alpha=0.1, random_state=1))
add_sklearn_case("multilabel", numbers, np.c_[score > 5, score > 6, score > 7].astype(int), StandardScaler(), MLPClassifier(**small))
add_sklearn_case("poisson", numbers, score.round(), PoissonRegressor())

for name, *steps in [
    ("select_column", make_linear(4, 3), make_step("Gather", 1, axis=1)),
    ("select_slice", make_linear(4, 3), make_step("LeakyRelu", alpha=0.2), make_step("Slice", [1], [2**62], [1])),
    ("select_probability", make_linear(4, 2), make_step("Softmax"), make_step("Gather", 1, axis=1)),
]:
    rows = random.normal(size=(ROW_COUNT, 3)).round(2).astype("f")
    record_case(name, build_graph([3], "f", make_linear(3, 4), make_step("Tanh"), *steps), {"v0": rows}, rows.tolist())

mean, std = np.array([0.5, 0.4, 0.3]), np.array([0.2, 0.25, 0.3])
add_image_case("image_gray", [4, 5, 1], lambda p: (p / 255).transpose(0, 3, 1, 2).astype("f"))
add_image_case(
    "image_normalized",
    [4, 5, 3],
    lambda p: ((p / 255 - mean) / std).transpose(0, 3, 1, 2).astype("f"),
    Mean=mean.tolist(),
    Std=std.tolist(),
)
add_image_case("image_rescaled", [4, 5, 3], lambda p: p.astype("f"), make_step("Div", np.float32(255)))
add_image_case(
    "image_bytes", [8, 8, 1], lambda p: p[..., 0], make_step("Cast", to=onnx.TensorProto.FLOAT), make_step("Mul", np.float32(0.1))
)
add_image_case("image_flattened", [2, 3, 3], lambda p: (p / 255).transpose(0, 3, 1, 2).reshape(2, -1).astype("f"), Shape=[2, 3, 3])

(DIRECTORY / "cases.json").write_text(json.dumps(cases, separators=(",", ":")) + "\n")
