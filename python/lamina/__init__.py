"""Lamina's neural networks as scikit-learn estimators. The modeling is done by the bundled lamina program."""

from ._errors import ConfigError, DivergedError, FindingWarning, InputError, InputWarning, LaminaError
from ._estimators import LaminaClassifier, LaminaRegressor, Report

__all__ = [
    "ConfigError",
    "DivergedError",
    "FindingWarning",
    "InputError",
    "InputWarning",
    "LaminaClassifier",
    "LaminaError",
    "LaminaRegressor",
    "Report",
]
