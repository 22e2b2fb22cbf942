"""Measure Lamina on tables with text beside TF-IDF into a linear model, and print Markdown.

usage: measure.py LAMINA [scores] [prediction] [--presets fast,auto] [--data DIRECTORY] [--rerun]

LAMINA_TESTDATA names the directory with the public tables (text/) and the scoring method
(peers/text.py, with the peers' recorded errors). --data scores other tables with an index.json
of that form. --rerun trains the linear peer here, for its time on this machine; --data implies it.
"""

import argparse
import csv
import importlib
import itertools
import json
import os
import pickle
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from types import ModuleType

Results = dict[str, dict[str, float]]

PREDICT_WITH_PIPELINE = """
import pickle, sys, time
import pandas, sklearn.feature_extraction.text, sklearn.linear_model, sklearn.pipeline
start, start_cpu = time.perf_counter(), time.process_time()
with open("pipeline.pickle", "rb") as file:
    pipeline = pickle.load(file)
probabilities = pipeline.predict_proba(pandas.read_csv("rows.csv").iloc[:, 0])
pandas.DataFrame(probabilities.astype("float32"), columns=pipeline.classes_).to_csv("peer.csv", index=False)
print(time.perf_counter() - start, time.process_time() - start_cpu)
"""


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_scores(presets: dict[str, Results], linear: Results, catboost: Results) -> None:
    print_row("Table", "Linear peer's error", *presets, "Last over CatBoost", "Peer's seconds", *(f"{name}'s seconds" for name in presets))
    print_row("---", *["---:"] * (2 * len(presets) + 3))
    ratios = {name: {table: results[table]["error"] / linear[table]["error"] for table in results} for name, results in presets.items()}
    last = list(presets.values())[-1]
    for table in last:
        over_catboost = f"{last[table]['error'] / catboost[table]['error']:.3f}" if table in catboost else ""
        seconds = [f"{results[table]['seconds']:.1f}" for results in (linear, *presets.values())]
        print_row(table, f"{linear[table]['error']:.4g}", *(f"{each[table]:.3f}" for each in ratios.values()), over_catboost, *seconds)
    totals = [f"{sum(results[table]['seconds'] for table in last):.1f}" for results in (linear, *presets.values())]
    print_row(
        "**Geometric mean, total**", "", *(f"**{statistics.geometric_mean(each.values()):.3f}**" for each in ratios.values()), "", *totals
    )


def get_child_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure_prediction(binary: str, header: list[str], train: list[list[str]], test: list[list[str]], row_count: int) -> list[str]:
    """Time CSV to CSV with every class's probability. The peer's time omits starting Python and its imports."""
    from sklearn import linear_model, pipeline
    from sklearn.feature_extraction.text import TfidfVectorizer

    inputs = pipeline.make_union(
        TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), min_df=2, max_features=50_000, sublinear_tf=True),
    )
    # The weights do not affect the time, so one iteration is enough.
    peer = pipeline.make_pipeline(inputs, linear_model.LogisticRegression(max_iter=1)).fit(
        [row[0] for row in train], [row[-1] for row in train]
    )
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "pipeline.pickle").write_bytes(pickle.dumps(peer))
        for name, rows in ("train.csv", train), ("rows.csv", itertools.islice(itertools.cycle(test), row_count)):
            with open(Path(directory, name), "w", newline="", encoding="utf-8") as file:
                csv.writer(file).writerows([header, *rows])

        def run_command(*command: str) -> str:
            return subprocess.run(command, cwd=directory, capture_output=True, text=True, check=True).stdout

        run_command(binary, "train", "train.csv", "--target", header[-1], "-o", "model.lamina")
        start, start_cpu = time.perf_counter(), get_child_cpu_seconds()
        run_command(binary, "predict", "model.lamina", "rows.csv", "-o", "lamina.csv")
        seconds, cpu_seconds = time.perf_counter() - start, get_child_cpu_seconds() - start_cpu
        peer_seconds, peer_cpu_seconds = map(float, run_command(sys.executable, "-c", PREDICT_WITH_PIPELINE).split())
        megabytes = Path(directory, "model.lamina").stat().st_size / 1e6
    return [
        f"{megabytes:.1f}",
        f"{seconds:.2f}",
        f"{peer_seconds:.2f}",
        f"{peer_seconds / seconds:.1f}",
        f"{peer_cpu_seconds / cpu_seconds:.1f}",
    ]


def print_prediction(binary: str, quality: ModuleType, data: Path, tables: list[str] | None, row_count: int) -> None:
    print_row("Table", "Model, MB", "Seconds", "Peer's seconds", "Speedup", "Speedup by CPU time")
    print_row("---", *["---:"] * 5)
    for entry in quality.tables(data, tables):
        header, train, test = next(quality.splits(data, entry))
        if len(header) == 2 and entry["task"] != "regression":
            print_row(entry["name"], *measure_prediction(binary, header, train, test, row_count))


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("lamina", type=Path)
    cli.add_argument("parts", nargs="*", choices=["scores", "prediction"])
    cli.add_argument("--presets", default="fast,auto")
    cli.add_argument("--tables", type=lambda names: names.split(","))
    cli.add_argument("--data", type=Path)
    cli.add_argument("--rerun", action="store_true")
    cli.add_argument("--rows", type=int, default=20_000, help="to predict")
    args = cli.parse_intermixed_args()
    for pin in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(pin, None)
    shared = Path(os.environ["LAMINA_TESTDATA"])
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(shared / "peers"))
    quality, text = importlib.import_module("quality"), importlib.import_module("text")
    data, binary, parts = args.data or shared / "text", str(args.lamina.resolve()), args.parts or ["scores", "prediction"]

    if "scores" in parts:
        entries = list(quality.tables(data, args.tables))
        peers: dict[str, Results] = json.loads((shared / "peers" / "text-scores.json").read_text())
        if args.rerun or args.data:
            peers["linear"] = {entry["name"]: quality.score(data, entry, text.peer(text.linear, entry)) for entry in entries}
        presets = {
            preset: {entry["name"]: quality.score(data, entry, quality.lamina(binary, ["--preset", preset])) for entry in entries}
            for preset in args.presets.split(",")
        }
        print_scores(presets, peers["linear"], peers["catboost"])
    if "prediction" in parts:
        print_prediction(binary, quality, data, args.tables, args.rows)


if __name__ == "__main__":
    main()
