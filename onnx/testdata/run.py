"""Check the ONNX files named on standard input, and run them in batches of 1 and 7.

Reads [{"path": ..., "rows": [[cell, ...], ...]}] and writes, for each file, the rows
of predictions from each batch size.
"""

import json
import sys
from typing import Any

import numpy as np
import onnx
import onnxruntime

TYPES = {
    "tensor(int64)": np.int64,
    "tensor(float)": np.float32,
    "tensor(double)": np.float64,
    "tensor(string)": object,
    "tensor(uint8)": np.uint8,
}


def to_tensor(graph_input: Any, cells: tuple[Any, ...]) -> Any:
    row_shape = [size if isinstance(size, int) else -1 for size in graph_input.shape[1:]]
    return np.array(cells, TYPES[graph_input.type]).reshape(len(cells), *row_shape)


def predict_rows(session: Any, rows: list[list[Any]], batch: int) -> list[list[Any]]:
    out: list[list[Any]] = []
    for first in range(0, len(rows), batch):
        columns = zip(*rows[first : first + batch], strict=True)
        feed = {graph_input.name: to_tensor(graph_input, cells) for graph_input, cells in zip(session.get_inputs(), columns, strict=True)}
        out += map(list, zip(*(values.tolist() for values in session.run(None, feed)), strict=True))
    return out


def check_model(path: str, rows: list[list[Any]]) -> list[list[list[Any]]]:
    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return [predict_rows(session, rows, batch) for batch in (1, 7)]


json.dump([check_model(**case) for case in json.load(sys.stdin)], sys.stdout)
