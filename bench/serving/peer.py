"""The same model behind FastAPI and ONNX Runtime, set up to be as quick as they allow.

It has one single-threaded session a process, and no thread pool, validation or access log.
"""

import os

import numpy as np
import onnxruntime
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = options.inter_op_num_threads = 1
session = onnxruntime.InferenceSession(os.environ["MODEL"], options)
inputs = [(port.name, object if port.type == "tensor(string)" else np.float64) for port in session.get_inputs()]
names = [port.name for port in session.get_outputs()]
app = FastAPI()


@app.post("/predict")
async def predict(request: Request) -> JSONResponse:
    rows = (await request.json())["rows"]
    outputs = session.run(None, {name: np.array([row[name] for row in rows], kind) for name, kind in inputs})
    predictions = zip(*(output.tolist() for output in outputs), strict=True)
    return JSONResponse({"predictions": [dict(zip(names, row, strict=True)) for row in predictions]})
