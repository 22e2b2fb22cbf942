"""Write the networks in this directory, each with rows and its own library's predictions.

Needs torch, onnxscript, scikit-learn, skl2onnx and onnxruntime. The keras_* graphs are
built by hand in the style of Keras's converters, and ONNX Runtime predicts for them.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from onnx import helper, numpy_helper
from skl2onnx import to_onnx
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from torch import nn

HERE = Path(__file__).parent
random = np.random.default_rng(1)
torch.manual_seed(1)
X = (random.normal(size=(120, 4)) * [1, 2, 0.5, 3] + [0, 1, -2, 4]).round(2).astype(np.float32)
ROWS = X[:7]
cases: dict[str, Any] = {}


def record_case(name: str, model: onnx.ModelProto, predictions: Any, labels: Any = None) -> None:
    # Exporters note where each node came from, with the paths of this machine.
    for part in [model.graph, *model.graph.node, *model.graph.value_info, *model.graph.input, *model.graph.output]:
        part.doc_string = ""
        del part.metadata_props[:]
    onnx.save(model, HERE / f"{name}.onnx")
    cases[name] = {"predictions": np.asarray(predictions, float).reshape(len(ROWS), -1).tolist()}
    if labels is not None:
        cases[name]["classes"] = [str(label) for label in labels]


class View(nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x.view(x.size(0), -1)


def add_pytorch_case(name: str, shape: list[int], *layers: nn.Module, classes: int = 0) -> None:
    net = nn.Sequential(*layers)
    for layer in net:
        if isinstance(layer, nn.BatchNorm1d | nn.LayerNorm):
            nn.init.normal_(layer.weight)
            nn.init.normal_(layer.bias)
    net(torch.tensor(X).reshape(-1, *shape))  # gives batch normalization its statistics
    net.eval()
    x = torch.tensor(ROWS).reshape(-1, *shape)
    predictions = net(x).detach()
    if classes == 2 and predictions.shape[1] == 1:
        predictions = torch.cat([1 - predictions, predictions], 1)
    labels = range(classes) if classes else None
    torch.onnx.export(net, (x,), HERE / f"script_{name}.onnx", dynamo=False, input_names=["x"], dynamic_axes={"x": {0: "n"}})
    record_case(f"script_{name}", onnx.load(HERE / f"script_{name}.onnx"), predictions, labels)
    record_case(f"dynamo_{name}", torch.onnx.export(net, (x,), dynamo=True, verbose=False).model_proto, predictions, labels)


def add_sklearn_case(name: str, y: Any, *steps: Any, **options: Any) -> None:
    pipeline = make_pipeline(*steps).fit(X, y)
    labels = getattr(pipeline, "classes_", None)
    predictions = pipeline.predict(ROWS) if labels is None else pipeline.predict_proba(ROWS)
    record_case(f"sklearn_{name}", to_onnx(pipeline, X[:1], options=options or None), predictions, labels)


def add_keras_case(name: str, *steps: tuple[str, list[Any], dict[str, Any]], classes: int = 0) -> None:
    nodes, weights = [], []
    for i, (op, constants, attributes) in enumerate(steps):
        tensors = [numpy_helper.from_array(np.float32(c), f"w{i}_{j}") for j, c in enumerate(constants)]
        weights += tensors
        nodes.append(helper.make_node(op, [f"v{i}"] + [w.name for w in tensors], [f"v{i + 1}"], **attributes))
    value_infos = [[helper.make_tensor_value_info(v, onnx.TensorProto.FLOAT, ["unk", n])] for v, n in [("v0", 4), (f"v{len(steps)}", None)]]
    graph = helper.make_graph(nodes, name, value_infos[0], value_infos[1], weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    predictions = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"v0": ROWS})[0]
    record_case(f"keras_{name}", model, predictions, range(classes) if classes else None)


def make_step(op: str, *shapes: Any, **attributes: Any) -> tuple[str, list[Any], dict[str, Any]]:
    return op, [random.normal(size=shape) / 2 for shape in shapes], attributes


activations = [nn.Tanh(), nn.GELU(), nn.SiLU(), nn.Mish(), nn.ELU(), nn.SELU(), nn.LeakyReLU(), nn.Softplus(), nn.Sigmoid()]
for i in range(0, len(activations), 3):
    add_pytorch_case(
        f"activations{i // 3}",
        [4],
        *[part for activation in activations[i : i + 3] for part in (nn.Linear(4, 4), activation)],
        nn.Linear(4, 2),
    )
add_pytorch_case(
    "norms",
    [4],
    nn.BatchNorm1d(4),
    nn.Linear(4, 6),
    nn.BatchNorm1d(6),
    nn.ReLU(),
    nn.BatchNorm1d(6),
    nn.Dropout(),
    nn.Linear(6, 5, bias=False),
    nn.LayerNorm(5),
    nn.ReLU(),
    nn.Linear(5, 1),
    nn.Sigmoid(),
    classes=2,
)
add_pytorch_case("digits", [1, 2, 2], nn.Flatten(), nn.Linear(4, 5), nn.ReLU(), nn.Linear(5, 12), nn.Softmax(1), classes=12)
add_pytorch_case("pair", [2, 2], View(), nn.Linear(4, 3), nn.Linear(3, 2), nn.Softmax(-1), classes=2)

score = X @ [1, -0.5, 2, 0.2]
kinds = np.array(["cat", "dog", "emu"])[np.digitize(score, np.quantile(score, [0.3, 0.6]))]
small = {"hidden_layer_sizes": (6, 4), "max_iter": 30, "random_state": 1}
add_sklearn_case("regressor", score, StandardScaler(), MLPRegressor(**small))
add_sklearn_case("regressor_pair", np.c_[score, X[:, 0]], MinMaxScaler(), MLPRegressor(activation="tanh", **small))
add_sklearn_case("classifier", kinds, StandardScaler(), MLPClassifier(**small))
add_sklearn_case("binary", np.where(score > -4, 10, 9), MLPClassifier(activation="logistic", **small), zipmap=False)
add_sklearn_case("linear", score, LinearRegression())
add_sklearn_case("logistic", kinds, StandardScaler(), LogisticRegression())
add_sklearn_case("logistic_binary", (kinds == "cat").astype(int), LogisticRegression())

add_keras_case(
    "classifier",
    make_step("Sub", (1, 4)),
    make_step("Mul", (1, 4)),
    make_step("MatMul", (4, 6)),
    make_step("Add", 6),
    make_step("Relu"),
    make_step("Mul", 6),
    make_step("Add", 6),
    make_step("Identity"),
    make_step("MatMul", (6, 3)),
    make_step("Add", 3),
    make_step("Softmax"),
    classes=3,
)
add_keras_case(
    "regressor",
    make_step("Cast", to=1),
    make_step("MatMul", (4, 5)),
    make_step("LayerNormalization", 5, 5, epsilon=1e-3),
    make_step("LeakyRelu", alpha=0.3),
    make_step("MatMul", (5, 1)),
    make_step("Add", 1),
    make_step("Softplus"),
    make_step("Mul", 1),
    make_step("Add", 1),
)

(HERE / "cases.json").write_text(json.dumps({"rows": ROWS.tolist(), "cases": cases}) + "\n")
