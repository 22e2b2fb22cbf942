"""Time pandas and scikit-learn on the file that main.go wrote, and print the seconds as JSON."""

import json
import sys
import time
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler


def measure_min_seconds(job: Callable[[], object], runs: int) -> float:
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        job()
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def encode_inputs(frame: pd.DataFrame) -> pd.DataFrame:
    """Turn the date into numbers, and use float32 as Lamina does."""
    day = pd.to_datetime(frame["day"], format="%Y-%m-%d").dt
    frame = frame.drop(columns=["day", "y"]).assign(year=day.year, month=day.month, weekday=day.weekday)
    return frame.astype(dict.fromkeys(frame.select_dtypes("number"), np.float32))


def main() -> None:
    sample, data, output, runs = sys.argv[1], sys.argv[2], sys.argv[3], int(sys.argv[4])
    warnings.simplefilter("ignore", ConvergenceWarning)
    model = make_pipeline(
        make_column_transformer(
            (
                make_pipeline(SimpleImputer(), StandardScaler()),
                make_column_selector(dtype_include="number"),
            ),
            remainder=OneHotEncoder(handle_unknown="ignore", dtype=np.float32),
        ),
        MLPRegressor(hidden_layer_sizes=(64, 64), max_iter=1, random_state=0),
    )
    training = pd.read_csv(sample)
    model.fit(encode_inputs(training), training["y"].astype(np.float32))

    def predict() -> None:
        predictions = model.predict(encode_inputs(pd.read_csv(data)))
        pd.DataFrame({"y_pred": predictions}).to_csv(output, index=False)

    seconds = {
        "read": measure_min_seconds(lambda: pd.read_csv(data), runs),
        "arrow": measure_min_seconds(lambda: pd.read_csv(data, engine="pyarrow"), runs),
        "predict": measure_min_seconds(predict, runs),
    }
    print(json.dumps(seconds))


if __name__ == "__main__":
    main()
