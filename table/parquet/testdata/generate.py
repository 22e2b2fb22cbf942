"""Writes the fixtures in this directory. Needs pandas, pyarrow and deltalake, from conda-forge."""

import json
import shutil
from decimal import Decimal
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable, write_deltalake

DIRECTORY = Path(__file__).parent


def write_types() -> None:
    instants = pd.to_datetime(["2024-01-15 12:00:00.000000001", "2024-07-15 12:00:00.000000000", None], utc=True)
    columns = {
        "paris": pa.array(instants.tz_convert("Europe/Paris")),
        "fixed": pa.array([0, 1500, None], pa.timestamp("ms", "+05:30")),
        "utc": pa.array(instants),
        "naive": pa.array(instants.tz_localize(None)),
        "seconds": pa.array([90, -108900, None], pa.duration("s")),
        "nanoseconds": pa.array([1, 3600 * 10**9, None], pa.duration("ns")),
        "id": pa.array([Decimal(10**30 + 1), Decimal(-7), None], pa.decimal128(38, 0)),
        "rate": pa.array([Decimal("0.012345678901234567891"), Decimal("2.5"), None], pa.decimal128(30, 22)),
        "day": pa.array([19753, -1, None], pa.date32()),
        "small": pa.array([1, 255, None], pa.uint8()),
        "flag": pa.array([True, False, None]),
        "trip": pa.array([{"wait": 1500}, {"wait": 0}, None], pa.struct([("wait", pa.duration("ms"))])),
    }
    pq.write_table(pa.table(columns), DIRECTORY / "types.parquet", write_statistics=False)


def write_periods() -> None:
    """periods.json has the start of each period according to pandas."""
    frequencies = ["Y", "Y-JUN", "Q", "Q-MAR", "M", "2M", "W", "W-WED", "D", "h", "min"]
    frame = pd.DataFrame({f: pd.PeriodIndex(["1969-03-05 07:08", "2024-08-20 13:14"], freq=f) for f in frequencies})
    frame.to_parquet(DIRECTORY / "periods.parquet", write_statistics=False)
    starts = {f: [int(period.start_time.timestamp()) for period in frame[f]] for f in frequencies}
    (DIRECTORY / "periods.json").write_text(json.dumps(starts) + "\n")


def write_indexes() -> None:
    for name, index in {
        "datetime": pd.to_datetime(["2024-01-31", "2024-02-01"]),
        "range": pd.RangeIndex(10, 14, 2, name="id"),
        "unnamed": pd.Index([7, 3, 5])[::2].astype("str"),
    }.items():
        pd.DataFrame({"x": [1, 2]}, index=index).to_parquet(DIRECTORY / f"index_{name}.parquet", write_statistics=False)


def write_delta() -> None:
    """A partitioned table whose first commits survive only in a checkpoint, and which then gains a column."""
    path = DIRECTORY / "delta"
    shutil.rmtree(path, ignore_errors=True)
    write_deltalake(path, pa.table({"x": [1, 2, 3], "region": ["a b", "gone", None]}), partition_by="region")
    DeltaTable(path).delete("region = 'gone'")
    DeltaTable(path).create_checkpoint()
    write_deltalake(path, pa.table({"x": [4], "region": ["z"], "added": ["new"]}), mode="append", schema_mode="merge")
    for version in 0, 1:
        (path / "_delta_log" / f"{version:020}.json").unlink()


if __name__ == "__main__":
    write_types()
    write_periods()
    write_indexes()
    write_delta()
