"""Write the held-out suite of tables, with an index.json that the quality script reads.

usage: held_out_tables.py DIRECTORY

The tables come from the R packages AER, kernlab, mlbench and modeldata, which credit their
sources. No setting of a preset may be chosen on them.
"""

import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple


class Table(NamedTuple):
    package: str
    name: str
    target: str
    task: str
    dropped: tuple[str, ...] = ()


TABLES = [
    Table("AER", "CollegeDistance", "education", "regression"),
    Table("AER", "CPS1988", "wage", "regression"),
    Table("AER", "HMDA", "deny", "binary"),
    Table("AER", "HousePrices", "price", "regression"),
    Table("AER", "NMES1988", "visits", "regression"),
    Table("AER", "SwissLabor", "participation", "binary"),
    Table("kernlab", "income", "HOUSEHOLDER", "multiclass"),
    Table("mlbench", "DNA", "Class", "multiclass"),
    Table("mlbench", "PimaIndiansDiabetes2", "diabetes", "binary"),
    Table("mlbench", "Vowel", "Class", "multiclass"),
    Table("modeldata", "car_prices", "Price", "regression"),
    Table("modeldata", "check_times", "check_time", "regression", ("package",)),
    Table("modeldata", "lending_club", "Class", "binary"),
    Table("modeldata", "wa_churn", "churn", "binary"),
]


def main() -> None:
    directory = Path(sys.argv[1])
    directory.mkdir(parents=True, exist_ok=True)
    entries = [f"{table.package}:{table.name}:{table.target}" for table in TABLES]
    subprocess.run(["Rscript", Path(__file__).with_name("public_tables.R"), directory, *entries], check=True)
    index = [
        {
            "name": table.name.lower(),
            "file": f"{table.name.lower()}.csv",
            "separator": ",",
            "has_header": True,
            "target": table.target,
            "task": table.task,
            "drop": table.dropped,
        }
        for table in TABLES
    ]
    (directory / "index.json").write_text(json.dumps(index, indent=1))


if __name__ == "__main__":
    main()
