"""Score Lamina's presets beside CatBoost and RealMLP, and print Markdown.

usage: report.py LAMINA [--presets fast,auto,best] [--suite DIRECTORY] [--catboost]

LAMINA_TESTDATA names the directory with the public tables (data/) and the scoring method
(peers/quality.py, with the peers' recorded errors). --suite scores the tables in another
directory, such as held_out_tables.py writes. CatBoost runs here if no errors are recorded for the
suite, or with --catboost, for its time on this machine.
"""

import argparse
import importlib
import json
import os
import statistics
import sys
from pathlib import Path

Results = dict[str, dict[str, float]]


def print_table(presets: dict[str, Results], peers: dict[str, Results]) -> None:
    def print_row(*cells: object) -> None:
        print("| " + " | ".join(map(str, cells)) + " |")

    catboost = peers["catboost"]
    tables = list(next(iter(presets.values())))
    learners = presets | {name: results for name, results in peers.items() if name == "realmlp"}
    ratios = {name: [results[t]["error"] / catboost[t]["error"] for t in tables] for name, results in learners.items()}
    print_row("Table", "CatBoost's error", *learners)
    print_row("---", *["---:"] * (len(learners) + 1))
    for i, table in enumerate(tables):
        print_row(table, f"{catboost[table]['error']:.5g}", *(f"{each[i]:.3f}" for each in ratios.values()))
    print_row("**Geometric mean**", "", *(f"**{statistics.geometric_mean(each):.3f}**" for each in ratios.values()))
    print_row("Wins", "", *(f"{sum(r < 1 for r in each)} of {len(each)}" for each in ratios.values()))
    print_row("Seconds", *(f"{sum(results[t]['seconds'] for t in tables):.1f}" for results in (catboost, *presets.values())))


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("lamina", type=Path)
    cli.add_argument("--presets", default="fast,auto,best")
    cli.add_argument("--suite", type=Path)
    cli.add_argument("--catboost", action="store_true")
    args = cli.parse_args()
    for pin in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(pin, None)
    shared = Path(os.environ["LAMINA_TESTDATA"])
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(shared / "peers"))
    quality = importlib.import_module("quality")
    data = args.suite or shared / "data"

    def score(learner: object) -> Results:
        results = {}
        for entry in quality.tables(data, None):
            results[entry["name"]] = quality.score(data, entry, learner)
            print(entry["name"], results[entry["name"]], file=sys.stderr)
        return results

    recorded = (args.suite or shared / "peers") / "scores.json"
    peers: dict[str, Results] = json.loads(recorded.read_text()) if recorded.exists() else {}
    if args.catboost or "catboost" not in peers:
        peers["catboost"] = score(quality.peer("catboost"))
    binary = str(args.lamina.resolve())
    print_table({preset: score(quality.lamina(binary, ["--preset", preset])) for preset in args.presets.split(",")}, peers)


if __name__ == "__main__":
    main()
