"""Write scikit-learn's unpenalized fits on standardized columns: python coefficients.py DATA_DIRECTORY > coefficients.json"""

import json
import sys

import numpy as np
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.preprocessing import scale

fits = {}
for name, header, model in [
    ("concrete", 1, LinearRegression()),
    ("phoneme", 0, LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12)),
]:
    table = np.loadtxt(f"{sys.argv[1]}/{name}/{name}.csv", delimiter=",", skiprows=header)
    model.fit(scale(table[:, :-1]), table[:, -1])
    fits[name] = np.append(model.coef_, model.intercept_).tolist()
print(json.dumps(fits, indent=1))
