"""Compare default models with their students, and both with CatBoost's speed, and print Markdown.

usage: students.py LAMINA [TABLE ...] [--all] [--no-speed] [--keep DIRECTORY]

LAMINA_TESTDATA names the directory with the public tables (data/ and arena/) and their splits
(peers/quality.py). A model trains on three quarters of a table and is scored on the rest. For speed,
those rows are repeated to 300,000 and predicted from a CSV file to another. Lamina's time is the whole
process; CatBoost's, with pyarrow's reader and writer, leaves out Python's start.
"""

import argparse
import csv
import importlib
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

QUICK_TABLES = ["concrete", "wine-white", "phoneme", "churn"]
PREDICTED_ROW_COUNT = 300_000
# Each column's heading and format. The geometric mean is printed for all but the first two.
COLUMNS = {
    "Training rows": ",.0f",
    "Inputs": ".0f",
    "Error ratio": ".3f",
    "CPU time, of training's": ".2f",
    "Teacher, KB": ".0f",
    "Student, KB": ".0f",
    "One row, µs": ".2f",
    "Of `plain`'s": ".2f",
    "Teacher's speed, of CatBoost's": ".2f",
    "Student's speed, of CatBoost's": ".2f",
}


def run_command(*args: str | Path) -> tuple[str, float]:
    """Return the command's standard output and its CPU seconds."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    process = subprocess.run(args, capture_output=True, text=True, check=False)
    if process.returncode:
        sys.exit(f"{' '.join(map(str, args))} failed: {process.stderr}")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return process.stdout, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def write_csv(name: str, rows: list[list[str]]) -> None:
    with open(name, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)


def measure_min_seconds(jobs: list[Callable[[], object]]) -> list[float]:
    """Run the jobs in turn, so that a change in the machine's speed affects all equally."""
    minimums = [float("inf")] * len(jobs)
    for _ in range(3):
        for i, job in enumerate(jobs):
            start = time.perf_counter()
            job()
            minimums[i] = min(minimums[i], time.perf_counter() - start)
    return minimums


def measure_speedups(lamina: Path, quality: Any, is_regression: bool) -> list[float]:
    """Return CatBoost's time over the teacher's and over the student's."""
    import pandas as pd
    import pyarrow as pa
    import pyarrow.csv

    inputs = pd.read_csv("train.csv", engine="pyarrow")
    labels, categories = inputs.pop(inputs.columns[-1]), list(inputs.select_dtypes(exclude="number"))
    missing = dict.fromkeys(categories, "")
    model = quality.estimator("catboost", is_regression, categories).fit(inputs.fillna(missing), labels)
    has_missing = inputs[categories].isna().any(axis=None)

    def run_catboost() -> None:
        frame = pd.read_csv("new.csv", engine="pyarrow")
        frame = frame.fillna(missing) if has_missing else frame
        columns = [model.predict(frame)] if is_regression else model.predict_proba(frame).T[1:]
        pyarrow.csv.write_csv(pa.table({str(i): column for i, column in enumerate(columns)}), "catboost.csv")

    def make_job(path: str) -> Callable[[], object]:
        return lambda: run_command(lamina, "predict", path, "new.csv", "-o", "lamina.csv")

    catboost, *ours = measure_min_seconds([run_catboost, make_job("teacher.lamina"), make_job("student.lamina")])
    return [catboost / seconds for seconds in ours]


def measure_table(args: argparse.Namespace, quality: Any, data: Path, entry: dict[str, Any]) -> list[float]:
    """Return a value for each of COLUMNS. Works in the current directory, and reuses a teacher there."""
    header, train_rows, test_rows = next(quality.splits(data, entry))
    write_csv("train.csv", [header, *train_rows])
    write_csv("test.csv", [header, *test_rows])
    is_regression, training_time = entry["task"] == "regression", Path("teacher.seconds")
    train = [args.lamina, "train", "train.csv", "--target", header[-1], "--task", "regression" if is_regression else "classification"]
    if not training_time.exists():
        training_time.write_text(str(run_command(*train, "-o", "teacher.lamina")[1]))
    run_command(*train, "--preset", "plain", "--epochs", "5", "-o", "plain.lamina")
    output, seconds = run_command(
        args.lamina, "distill", "teacher.lamina", "train.csv", "--validation-file", "test.csv", "--json", "-o", "student.lamina"
    )
    result = json.loads(output)
    student_row, plain_row = json.loads(run_command(args.row_timer, "test.csv", "student.lamina", "plain.lamina")[0])
    values = [len(train_rows), len(header) - 1, result["errors"][0]["student"] / result["errors"][0]["teacher"]]
    values += [seconds / float(training_time.read_text()), result["teacher"]["bytes"] / 1e3, result["student"]["bytes"] / 1e3]
    values += [student_row, student_row / plain_row]
    if args.no_speed:
        return values
    write_csv("new.csv", [row[:-1] for row in [header, *test_rows * (PREDICTED_ROW_COUNT // len(test_rows))]])
    return values + measure_speedups(args.lamina, quality, is_regression)


def print_row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("lamina", type=lambda path: Path(path).resolve())
    cli.add_argument("tables", nargs="*", default=QUICK_TABLES)
    cli.add_argument("--all", action="store_true", help="measure every table")
    cli.add_argument("--no-speed", action="store_true", help="leave out CatBoost; the rest needs only Python")
    cli.add_argument("--keep", type=Path, help="keep the files here, and reuse the teachers of an earlier run")
    args = cli.parse_args()
    shared = Path(os.environ["LAMINA_TESTDATA"]).resolve()
    sys.path.insert(0, str(shared / "peers"))
    quality = importlib.import_module("quality")
    headings, formats = list(COLUMNS)[: -2 if args.no_speed else None], list(COLUMNS.values())
    print_row("Table", *headings)
    print_row("---", *["--:"] * len(headings))
    results = []
    with tempfile.TemporaryDirectory() as temporary:
        root, args.row_timer = (args.keep or Path(temporary)).resolve(), Path(temporary, "row-timer")
        run_command("go", "build", "-C", Path(__file__).resolve().parent, "-o", args.row_timer)
        for data in shared / "data", shared / "arena":
            for entry in quality.tables(data, None if args.all else args.tables):
                (root / entry["name"]).mkdir(parents=True, exist_ok=True)
                os.chdir(root / entry["name"])
                results.append(measure_table(args, quality, data, entry))
                print_row(entry["name"], *map(format, results[-1], formats))
        os.chdir(shared)
    means = [statistics.geometric_mean(column) for column in zip(*results, strict=True)]
    print_row("**Geometric mean**", "", "", *map(format, means[2:], formats[2:]))


if __name__ == "__main__":
    main()
