"""A scikit-learn model as a command, to time a whole process. The target is the table's last column.

usage: process.py train|predict MODEL TABLE.csv
"""

import pickle
import sys
from pathlib import Path

import numpy as np

command, model_path, table_path = sys.argv[1:]
table = np.loadtxt(table_path, delimiter=",", skiprows=1, ndmin=2)
if command == "train":
    from sklearn.neural_network import MLPRegressor

    model = MLPRegressor(hidden_layer_sizes=(64, 64), tol=1, n_iter_no_change=1).fit(table[:, :-1], table[:, -1])
    Path(model_path).write_bytes(pickle.dumps(model))
else:
    print(*pickle.loads(Path(model_path).read_bytes()).predict(table[:, :-1]), sep="\n")
