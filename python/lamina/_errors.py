"""Exceptions and warnings."""

from typing import Any


class LaminaError(Exception):
    """An error from the lamina program. The attributes are None where they do not apply."""

    code: str | None = None
    key: str | None = None
    """The parameter at fault, or the one that resolves the error."""
    column: str | None = None
    row: int | None = None
    """The row's number, from 1."""


class ConfigError(LaminaError, ValueError):
    """A parameter is unknown, out of range or in conflict with another."""


class InputError(LaminaError, ValueError):
    """The data cannot be used."""


class DivergedError(LaminaError, ArithmeticError):
    """The training loss is no longer finite."""


class UnknownModelError(LaminaError):
    """The worker process does not have the model in memory."""


class FindingWarning(UserWarning):
    """Training found a leak, no signal, or too few rows to score on."""


class InputWarning(UserWarning):
    """Rows to predict have unseen categories, or otherwise differ from the training rows."""


def make_error(header: dict[str, Any]) -> LaminaError:
    """Convert an error frame's header."""
    classes = {"config": ConfigError, "input": InputError, "diverged": DivergedError, "unknown_model": UnknownModelError}
    error = classes.get(header["kind"], LaminaError)(header["message"])
    for name in "code", "key", "column", "row":
        setattr(error, name, header.get(name) or None)
    return error
