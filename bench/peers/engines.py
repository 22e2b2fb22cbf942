"""The Python peers, each set up for speed.

A training step gathers a shuffled batch, goes forward and back through ReLU layers, and applies Adam.
One output is a regression, and more are classes. Each peer imports its own library, so any may be absent.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass
class Job:
    widths: list[int]
    batch: int
    rows: int
    threads: int

    @property
    def regression(self) -> bool:
        return self.widths[-1] == 1

    def inputs(self) -> NDArray[np.float32]:
        return np.random.default_rng(1).standard_normal((self.rows, self.widths[0]), dtype=np.float32)

    def targets(self) -> NDArray[Any]:
        if self.regression:
            return np.random.default_rng(2).standard_normal(self.rows, dtype=np.float32)
        return np.arange(self.rows) % self.widths[-1]

    def layers(self) -> list[tuple[NDArray[np.float32], NDArray[np.float32]]]:
        """Starting weights, [in, out], and biases."""
        draw = partial(np.random.default_rng(3).standard_normal, dtype=np.float32)
        return [(draw(shape) * (2 / shape[0]) ** 0.5, draw(shape[1]) / 100) for shape in itertools.pairwise(self.widths)]


@dataclass
class Work:
    run: Callable[[], object]
    steps: int  # in one run
    version: str


def jax_scan(job: Job, dtype: str) -> Work:
    """A whole epoch is one compiled scan that updates its state in place."""
    import jax
    import jax.numpy as jnp

    def compute_loss(layers: Any, x: Any, y: Any) -> Any:
        for depth, (weight, bias) in enumerate(layers):
            x = jax.nn.relu(x) if depth else x
            x = jnp.matmul(x.astype(dtype), weight.astype(dtype), preferred_element_type="float32") + bias
        if job.regression:
            return jnp.square(x - y[:, None]).mean()
        return -jnp.take_along_axis(jax.nn.log_softmax(x), y[:, None], axis=1).mean()

    @partial(jax.jit, donate_argnums=0)
    def epoch(state: Any, batches: Any, x: Any, y: Any) -> Any:
        def adam(state: Any, rows: Any) -> Any:
            count, layers, mean, square = state
            gradient = jax.grad(compute_loss)(layers, x[rows], y[rows])
            mean = jax.tree.map(lambda old, g: old + 0.1 * (g - old), mean, gradient)
            square = jax.tree.map(lambda old, g: old + 0.001 * (g * g - old), square, gradient)
            size = 0.001 * (1 - 0.999**count) ** 0.5 / (1 - 0.9**count)
            layers = jax.tree.map(lambda w, m, s: w - size * m / (jnp.sqrt(s) + 1e-8), layers, mean, square)
            return (count + 1, layers, mean, square), None

        return jax.lax.scan(adam, state, batches)[0]

    start, random = job.layers(), np.random.default_rng(4)
    data = jnp.array(job.inputs()), jnp.array(job.targets())
    state = jnp.float32(1), *(jax.tree.map(make, start) for make in (jnp.array, jnp.zeros_like, jnp.zeros_like))

    def run() -> None:
        nonlocal state
        state = jax.block_until_ready(epoch(state, random.permutation(job.rows).reshape(-1, job.batch), *data))

    return Work(run, job.rows // job.batch, jax.__version__)


def pytorch(job: Job, bf16: bool = False, compiled: bool = False) -> Work:
    import torch
    from torch import nn

    torch.set_num_threads(job.threads)
    torch.set_flush_denormal(True)
    x, y = torch.from_numpy(job.inputs()), torch.from_numpy(job.targets())
    net = nn.Sequential(*[part for shape in itertools.pairwise(job.widths) for part in (nn.Linear(*shape), nn.ReLU(True))][:-1])
    optimizer = torch.optim.Adam(net.parameters(), fused=True)
    if job.regression:
        y = y[:, None]
    loss = nn.functional.mse_loss if job.regression else nn.functional.cross_entropy

    def compute_loss(rows: torch.Tensor) -> torch.Tensor:
        return loss(net(x.index_select(0, rows)), y.index_select(0, rows))

    forward = torch.autocast("cpu", torch.bfloat16)(compute_loss) if bf16 else compute_loss
    if compiled:
        torch.compiler.reset()
        forward = torch.compile(forward, dynamic=False)
    batches = (rows for _ in itertools.count() for rows in torch.randperm(job.rows).split(job.batch))

    def step() -> None:
        optimizer.zero_grad()
        forward(next(batches)).backward()
        optimizer.step()

    return Work(step, 1, torch.__version__)


def scikit_learn(job: Job) -> Work:
    import sklearn
    from sklearn.neural_network import MLPClassifier, MLPRegressor

    sklearn.set_config(assume_finite=True)
    model = (MLPRegressor if job.regression else MLPClassifier)(
        hidden_layer_sizes=job.widths[1:-1], batch_size=job.batch, alpha=0, max_iter=1, warm_start=True
    )
    return Work(partial(model.fit, job.inputs(), job.targets()), job.rows // job.batch, sklearn.__version__)


def onnx_runtime(job: Job) -> Work:
    """One call on all rows, which are already a scaled float32 matrix. Classes get their softmax."""
    import onnxruntime
    from onnx import TensorProto, helper, numpy_helper

    nodes, constants, value = [], [], "x"
    for i, (weight, bias) in enumerate(job.layers()):
        constants += [numpy_helper.from_array(weight, f"w{i}"), numpy_helper.from_array(bias, f"b{i}")]
        activation = "Relu" if i < len(job.widths) - 2 else "Identity" if job.regression else "Softmax"
        nodes += [
            helper.make_node("Gemm", [value, f"w{i}", f"b{i}"], [f"z{i}"]),
            helper.make_node(activation, [f"z{i}"], [f"a{i}"]),
        ]
        value = f"a{i}"
    source = helper.make_tensor_value_info("x", TensorProto.FLOAT, [job.rows, job.widths[0]])
    result = helper.make_tensor_value_info(value, TensorProto.FLOAT, [job.rows, job.widths[-1]])
    graph = helper.make_graph(nodes, "mlp", [source], [result], constants)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = job.threads
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    return Work(partial(session.run, [value], {"x": job.inputs()}), 1, onnxruntime.__version__)


ENGINES: dict[str, Callable[[Job], Work]] = {
    "jax": partial(jax_scan, dtype="float32"),
    "jax-bf16": partial(jax_scan, dtype="bfloat16"),
    "torch": pytorch,
    "torch-bf16": partial(pytorch, bf16=True),
    "torch-compile": partial(pytorch, compiled=True),
    "sklearn": scikit_learn,
    "onnxruntime": onnx_runtime,
}
