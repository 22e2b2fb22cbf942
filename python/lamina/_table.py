"""Conversion of NumPy, pandas and Polars data to the worker's columns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_array

MAX_EXACT_INTEGER = 2**53
MAX_VECTOR_LENGTH = 8192


@dataclass
class Column:
    """Numbers as float64, vectors as rows of float32, or texts as int32 indexes in `texts`, where -1 is missing."""

    values: NDArray[Any]
    texts: list[str] | None = None
    is_categorical: bool = False

    def encode(self, name: str) -> tuple[dict[str, Any], memoryview]:
        """Return the column's entry in a request's header, and its part of the payload."""
        length = self.values.shape[1] if self.values.ndim == 2 else 0
        dtype = "<i4" if self.texts is not None else "<f4" if length else "<f8"
        return {"name": name, "texts": self.texts, "length": length}, np.ascontiguousarray(self.values, dtype).data.cast("B")


@dataclass
class Table:
    row_count: int
    columns: dict[str, Column] = field(default_factory=dict)

    def add_column(self, name: str, column: Column) -> str:
        """Add a column under `name` or, if that is taken in any case, a longer one. Return the name used."""
        if len(column.values) != self.row_count:
            raise ValueError(
                f"Found input variables with inconsistent numbers of samples: {name} has {len(column.values)}, X has {self.row_count}"
            )
        taken = {other.strip().casefold() for other in self.columns}
        while name.strip().casefold() in taken:
            name += "_2"
        self.columns[name] = column
        return name

    def take_evenly(self, max_row_count: int) -> "Table":
        rows = np.linspace(0, self.row_count - 1, min(self.row_count, max_row_count)).astype(int)
        return Table(len(rows), {name: Column(column.values[rows], column.texts) for name, column in self.columns.items()})

    def encode(self) -> tuple[dict[str, Any], list[memoryview]]:
        """Return the table's part of a request's header, and its payload."""
        encoded = [column.encode(name) for name, column in self.columns.items()]
        return {"rows": self.row_count, "columns": [entry for entry, _ in encoded]}, [part for _, part in encoded]


def format_cell(value: object) -> str:
    """Return a value as a file would have it."""
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, np.ndarray):
        return str(value.tolist())  # The array's own text is rounded and abbreviated.
    if isinstance(value, float | np.floating) and float(value).is_integer() and abs(float(value)) < MAX_EXACT_INTEGER:
        return str(int(value))  # An integer column becomes floats once it has a missing value.
    return str(value)


def is_missing(value: object) -> bool:
    try:
        return value is None or (not isinstance(value, np.ndarray) and bool(value != value))
    except TypeError:  # pandas.NA has no truth value.
        return True


def is_list(value: object) -> bool:
    return isinstance(value, list | tuple | np.ndarray)


def starts_with_list(values: Iterable[object]) -> bool:
    return is_list(next((value for value in values if not is_missing(value)), None))


def stack_vectors(values: Sequence[Any]) -> Column | None:
    """Return lists of numbers of one length as vectors. Any other lists are left to be read as text, as in a file."""
    rows = [row for row, value in enumerate(values) if not is_missing(value)]
    try:
        present = np.array([values[row] for row in rows])
    except ValueError:  # The lengths differ.
        return None
    if present.ndim != 2 or present.dtype.kind not in "fiu" or not 0 < present.shape[1] <= MAX_VECTOR_LENGTH:
        return None
    vectors = np.full((len(values), present.shape[1]), np.nan, np.float32)
    vectors[rows] = present
    return Column(vectors)


def factorize(values: Sequence[object] | NDArray[Any]) -> Column:
    if starts_with_list(values) and (vectors := stack_vectors(list(values))):
        return vectors
    indexes: dict[str, int] = {}
    codes = [-1 if is_missing(value) else indexes.setdefault(format_cell(value), len(indexes)) for value in values]
    return Column(np.array(codes, np.int32), list(indexes))


def convert_array(values: NDArray[Any]) -> Column:
    kind = values.dtype.kind
    if kind == "c":
        raise ValueError("Complex data not supported")
    if kind == "m":
        return Column(values / np.timedelta64(1, "s"))
    if kind == "f" or (kind in "iu" and (values.size == 0 or max(-int(values.min()), int(values.max())) < MAX_EXACT_INTEGER)):
        return Column(values)
    return factorize(values if kind == "M" else values.tolist())


def convert_pandas(series: Any) -> Column:
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "fiumc":
        return convert_array(series.to_numpy())
    if dtype.name != "category" and dtype.kind == "f":
        return Column(series.to_numpy(np.float64, na_value=np.nan))
    if dtype.kind == "O" and dtype.name != "category" and starts_with_list(series):
        return factorize(series.tolist())
    codes, uniques = series.factorize()
    return Column(codes, [format_cell(value) for value in uniques], is_categorical=dtype.name == "category")


def convert_polars(series: Any) -> Column:
    name = series.dtype.base_type().__name__
    if series.dtype.is_float() or name == "Duration" or (series.dtype.is_integer() and not series.has_nulls()):
        return convert_array(series.to_numpy())
    column = factorize(list(series.to_numpy()) if name in ("Array", "List") and not series.has_nulls() else series.to_list())
    column.is_categorical = name in ("Categorical", "Enum")
    return column


def convert_column(values: Any) -> Column:
    """Convert a pandas or Polars series, or anything that NumPy makes a vector of."""
    if hasattr(values, "iloc"):
        return convert_pandas(values)
    if hasattr(values, "null_count") and hasattr(values, "has_nulls"):
        return convert_polars(values)
    return convert_array(np.asarray(values))


def convert_inputs(X: Any) -> tuple[list[str] | None, list[Column]]:
    """Return X's column names, if it has any that are all text, and its columns."""
    if hasattr(X, "columns") and hasattr(X, "dtypes"):
        names = list(X.columns)
        if len(set(names)) < len(names):
            raise ValueError(f"X has duplicate column names: {sorted({str(name) for name in names if names.count(name) > 1})}")
        if names and len(X):
            columns = (
                [convert_pandas(series) for _, series in X.items()] if hasattr(X, "iloc") else [convert_polars(series) for series in X]
            )
            return (names if all(isinstance(name, str) for name in names) else None), columns
    if isinstance(X, list) and (rows := np.asarray(X)).dtype.kind in "fiu":
        X = rows
    elif isinstance(X, list):
        X = np.asarray(X, object)  # Text beside numbers must not turn NaN into "nan".
    if not (type(X) is np.ndarray and X.ndim == 2 and X.size):  # check_array takes longer than a prediction.
        X = check_array(X, dtype=None, ensure_all_finite=False)
    return None, [convert_array(values) for values in X.T]
