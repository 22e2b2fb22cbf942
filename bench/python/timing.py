"""Time the Python package beside the command on a large table, and beside CatBoost on one row.

usage: LAMINA_BINARY=./lamina PYTHONPATH=python python bench/python/timing.py [PRESET]
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
from catboost import CatBoostRegressor
from lamina import LaminaRegressor

ROW_COUNT = 100_000


def measure_median(call: Callable[[], object], repeat_count: int) -> float:
    durations = []
    for _ in range(repeat_count):
        start = time.perf_counter()
        call()
        durations.append(time.perf_counter() - start)
    return statistics.median(durations)


def print_row(name: str, own: float, peer_name: str, peer: float) -> None:
    print(f"| {name} | {own * 1e3:.4g} ms | {peer_name} {peer * 1e3:.4g} ms | {own / peer:.2f} |", flush=True)


def main() -> None:
    warnings.simplefilter("ignore")
    preset, random = (sys.argv[1:] or ["auto"])[0], np.random.default_rng(0)
    numbers = random.normal(size=(ROW_COUNT, 10)).round(4)
    X = pd.DataFrame(numbers).add_prefix("x").assign(region=random.choice([f"r{i}" for i in range(20)], ROW_COUNT))
    y = pd.Series(numbers[:, 0] * numbers[:, 1] + np.sin(numbers[:, 2]) + (X["region"] == "r3") + random.normal(size=ROW_COUNT), name="y")
    model = LaminaRegressor(preset=preset)
    print("| Call | Python | Peer | Ratio |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as directory:

        def run_command(*args: str) -> None:
            subprocess.run([os.path.abspath(os.environ["LAMINA_BINARY"]), *args], cwd=directory, capture_output=True, check=True)

        X.assign(y=y).to_csv(f"{directory}/rows.csv", index=False)
        command = measure_median(lambda: run_command("train", "rows.csv", "--target", "y", "--preset", preset), 1)
        print_row("`fit`", measure_median(lambda: model.fit(X, y), 1), "command", command)
        command = measure_median(lambda: run_command("predict", "model.lamina", "rows.csv", "-o", "out.csv"), 3)
        print_row("`predict`", measure_median(lambda: model.predict(X), 3), "command", command)

    peer = CatBoostRegressor(cat_features=["region"], verbose=0, allow_writing_files=False).fit(X[:10_000], y[:10_000])
    for name, row in ("frame", X[:1]), ("array", X[:1].to_numpy()):
        own, theirs = (measure_median(lambda m=m, row=row: m.predict(row), 1000) for m in (model, peer))  # type: ignore[misc]
        print_row(f"One row, {name}", own, "CatBoost", theirs)


if __name__ == "__main__":
    main()
