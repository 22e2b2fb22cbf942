"""Write scikit-learn's unpenalized fits in the files' own units: python equations.py DATA_FOLDER > equations.json"""

import json
import sys

import numpy as np
from sklearn.linear_model import LinearRegression, LogisticRegression

fits = {}
for name, header, model in [
    ("concrete", 1, LinearRegression()),
    ("phoneme", 0, LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12)),
]:
    table = np.loadtxt(f"{sys.argv[1]}/{name}/{name}.csv", delimiter=",", skiprows=header)
    model.fit(table[:, :-1], table[:, -1])
    fits[name] = np.append(model.coef_, model.intercept_).tolist()
print(json.dumps(fits, indent=1))
