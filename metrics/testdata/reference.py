"""Write scikit-learn's scores on seeded predictions: python reference.py > reference.json"""

import json
from typing import Any

import numpy as np
import sklearn
from sklearn import metrics

ROWS = 60
rng = np.random.default_rng(0)


def regression(name: str, center: float) -> dict[str, Any]:
    labels = (center + rng.standard_normal(ROWS)).round(3)
    pred = (labels + rng.standard_normal(ROWS) / 2).round(3)
    scores = {
        "rmse": metrics.root_mean_squared_error(labels, pred),
        "mae": metrics.mean_absolute_error(labels, pred),
        "r2": metrics.r2_score(labels, pred),
    }
    if min(labels.min(), pred.min()) > -1:
        scores["rmsle"] = metrics.root_mean_squared_log_error(labels, pred)
    return {"name": name, "truth": labels.tolist(), "pred": pred.tolist(), "scores": scores}


def classification(name: str, priors: list[float], positive: int, resolution: int) -> dict[str, Any]:
    """Probabilities are multiples of 1/resolution, so a small resolution gives ties, zeros and ones."""
    classes = len(priors)
    labels = rng.choice(classes, ROWS, p=priors)
    one_hot = np.eye(classes)[labels]
    probs = np.array([rng.multinomial(resolution, rng.dirichlet(1 + row)) for row in one_hot]) / resolution
    pred = probs.argmax(axis=1)
    ranked = [positive] if classes == 2 else list(range(classes))
    precision, recall, thresholds = metrics.precision_recall_curve(one_hot[:, positive], probs[:, positive])
    return {
        "name": name,
        "positive": positive,
        "truth": labels.tolist(),
        "pred": pred.tolist(),
        "probs": probs.ravel().tolist(),
        "confusion": metrics.confusion_matrix(labels, pred).tolist(),
        "curve": list(zip(thresholds, precision[:-1], recall[:-1], strict=True))[::-1],
        "scores": {
            "accuracy": metrics.accuracy_score(labels, pred),
            "balanced_accuracy": metrics.balanced_accuracy_score(labels, pred),
            "f1": metrics.f1_score(labels, pred, labels=ranked, average="macro"),
            "roc_auc": metrics.roc_auc_score(one_hot[:, ranked], probs[:, ranked]),
            "average_precision": metrics.average_precision_score(one_hot[:, ranked], probs[:, ranked]),
            "log_loss": metrics.log_loss(labels, probs),
        },
    }


reference = {
    "scikit-learn": sklearn.__version__,
    "regression": [regression("positive", 5), regression("signed", 0), regression("far from zero", 1e6)],
    "classification": [
        classification("binary", [0.5, 0.5], 1, 1000),
        classification("ties, first class positive", [0.2, 0.8], 0, 4),
        classification("four classes", [0.5, 0.25, 0.15, 0.1], 2, 20),
    ],
}
print(json.dumps(reference))
