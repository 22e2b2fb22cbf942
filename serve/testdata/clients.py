"""Checks lamina serve with other people's clients. usage: clients.py LAMINA HOUSES.CSV DIRECTORY"""

import csv
import http.client
import io
import json
import os
import secrets
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import tritonclient.http as triton
from openapi_spec_validator import validate
from prometheus_client.parser import text_string_to_metric_families
from tritonclient.utils import InferenceServerException

LAMINA, HOUSES, DIRECTORY = sys.argv[1], sys.argv[2], Path(sys.argv[3])
TOKEN = secrets.token_hex()
AUTH = {"Authorization": f"Bearer {TOKEN}"}
ROWS = "size,age,income,zip\n136.1,4,139,94103\n,57,101,10001\n9000,12,80,nowhere\n"
COLUMNS = {
    "size": ("FP32", np.array([136.1, np.nan, 9000], np.float32)),
    "age": ("INT64", np.array([[4], [57], [12]], np.int64)),
    "income": ("FP64", np.array([139, 101, 80], np.float64)),
    "zip": ("BYTES", np.array([b"94103", b"10001", b"nowhere"], object)),
}


def run_lamina(*args: str, stdin: str = "") -> str:
    return subprocess.run([LAMINA, *args], input=stdin, stdout=subprocess.PIPE, text=True, check=True).stdout


def build_inputs(binary: bool) -> list[Any]:
    tensors = []
    for name, (datatype, values) in COLUMNS.items():
        tensors.append(triton.InferInput(name, list(values.shape), datatype))
        # A request may mix the two forms. The client writes NaN in JSON.
        tensors[-1].set_data_from_numpy(values, binary_data=binary or datatype == "INT64")
    return tensors


def get_error(client: Any, *args: Any, **options: Any) -> str:
    try:
        client.infer(*args, **options)
    except InferenceServerException as error:
        return str(error)
    raise AssertionError("the request succeeded")


def check_triton(address: str, expected: list[dict[str, str]]) -> None:
    client = triton.InferenceServerClient(address)
    assert client.is_server_live() and client.is_server_ready() and client.is_model_ready("houses")
    assert not client.is_model_ready("flats")
    assert "binary_tensor_data" in client.get_server_metadata(headers=AUTH)["extensions"]
    metadata = client.get_model_metadata("houses", headers=AUTH)
    assert {tensor["name"] for tensor in metadata["inputs"]} == set(COLUMNS)
    names = [tensor["name"] for tensor in metadata["outputs"]]
    assert names == list(expected[0]) and "bedrooms_prob_3" in names

    mixed = [triton.InferRequestedOutput(name, binary_data=i % 2 == 0) for i, name in enumerate(reversed(names))]
    for binary, outputs, version in [(True, None, ""), (False, mixed, metadata["versions"][0])]:
        result = client.infer("houses", build_inputs(binary), version, outputs, request_id="mine", headers=AUTH)
        assert result.get_response()["id"] == "mine"
        for name in names:
            actual, expected_values = result.as_numpy(name), [row[name] for row in expected]
            if actual.dtype == object:
                assert [label if isinstance(label, str) else label.decode() for label in actual] == expected_values, name
            else:
                np.testing.assert_array_equal(actual, np.array(expected_values, actual.dtype), name)
    assert "401" in get_error(client, "houses", build_inputs(True))
    assert 'column "size" is absent' in get_error(client, "houses", build_inputs(True)[1:], headers=AUTH)


def get_text(address: str, path: str) -> str:
    connection = http.client.HTTPConnection(address)
    connection.request("GET", path, headers=AUTH)
    return connection.getresponse().read().decode()


def check_documents(address: str) -> None:
    validate(json.loads(get_text(address, "/openapi.json")))
    families = list(text_string_to_metric_families(get_text(address, "/metrics")))
    assert all(family.type != "unknown" for family in families)
    values = {(sample.name, sample.labels.get("column")): sample.value for family in families for sample in family.samples}
    assert values["lamina_rows_total", None] == values["lamina_drift_window_rows", None] == 6
    assert values["lamina_missing_cells_total", "size"] == values["lamina_out_of_range_total", "size"] == 2
    assert values["lamina_unseen_categories_total", "zip"] == 2


def main() -> None:
    model = str(DIRECTORY / "houses.lamina")
    run_lamina("train", HOUSES, "--target", "price,bedrooms", "--type", "bedrooms=category", "--epochs", "3", "-o", model)
    expected = list(csv.DictReader(io.StringIO(run_lamina("predict", model, "-", stdin=ROWS))))
    command = [LAMINA, "serve", model, "--addr", "127.0.0.1:0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, env={**os.environ, "LAMINA_TOKEN": TOKEN}) as server:
        try:
            url = next(event["url"] for event in map(json.loads, server.stderr or []) if event["msg"] == "listening")
            check_triton(url.removeprefix("http://"), expected)
            check_documents(url.removeprefix("http://"))
        finally:
            server.terminate()
            server.communicate()
    assert server.returncode == 0, "SIGTERM should drain"


main()
