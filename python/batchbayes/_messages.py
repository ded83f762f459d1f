"""The library's errors and warnings, in Python's types and with Python's names for the options."""

import functools
import logging
import sys
import traceback
import warnings
from itertools import takewhile
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from batchbayes import _core


class FitError(np.linalg.LinAlgError):
    """The data does not determine the model. It is a ValueError too."""


class BackendError(RuntimeError):
    """CUDA is unavailable or has failed."""


class DataWarning(UserWarning):
    """The data has been used, but perhaps not as it was meant."""


_TYPES: dict[str, type[Exception]] = {
    "fit": FitError,
    "file": OSError,
    "backend": BackendError,
    "memory": MemoryError,
    "value": ValueError,
}

# scikit-learn's names for some of the library's options.
_PARAMETERS = {
    "calibrate": "cross_calibrate",
    "class_weights": "class_weight",
    "folds": "cv",
    "l1": "l1_ratio",
    "l2": "C",
    "max_iterations": "max_iter",
    "priors": "class_prior",
    "pseudo_inverse": "tol",
    "ridge": "reg_param",
    "threads": "n_jobs",
}
# What any estimator's user can do, though not with a parameter of that name.
_PHRASES = {
    ("gpu_kernels", "fma"): "backend='cuda-fma'",
    ("gpu_kernels", "library"): "backend='cuda-library'",
    ("gpu_kernels", "pruned"): "backend='cuda-pruned'",
    ("model", "lda"): "LinearDiscriminantAnalysis",
    ("model", "gaussian-nb"): "GaussianNB",
    ("distances", ""): "distances",
    ("top_k", ""): "k",
}


@functools.cache
def _flags() -> set[str]:
    return {
        name for verb in _core.Verb for name, is_flag in _core.keywords_of(verb).items() if is_flag
    }


def keyword(name: str, value: str) -> str:
    if not value:
        return f"{name}=True" if name in _flags() else name
    is_number = (
        name not in ("categorical", "ignore", "log1p") and value.replace(".", "", 1).isdecimal()
    )
    items = value.split(",") if name == "features" else value
    return f"{name}={value if is_number else repr(items)}"


def spelled(message: _core.Diagnostic, parameters: str) -> str:
    """`parameters` are an estimator's; without any, the caller is a job and has every option."""
    offered = parameters.split()

    def for_estimator(name: str, value: str) -> str | None:
        own = next((one for one in (name, _PARAMETERS.get(name)) if one in offered), None)
        return keyword(own, value) if own else _PHRASES.get((name, value))

    return message.spelled(for_estimator if offered else keyword)


def _with_data(exception: Any, message: _core.Diagnostic) -> Any:
    for name in ("options", "features", "classes"):
        setattr(exception, name, getattr(message, name))
    return exception


def error(kind: str, message: _core.Diagnostic, parameters: str) -> Any:
    # scikit-learn's own words, which its users search for.
    lead = "Negative values in data: " if message.is_about_a_negative_count else ""
    return _with_data(_TYPES[kind](lead + spelled(message, parameters)), message)


def note(message: _core.Diagnostic) -> None:
    logging.getLogger("batchbayes").info(spelled(message, ""))


def warn(message: _core.Diagnostic, parameters: str) -> None:
    category = ConvergenceWarning if message.is_about_convergence else DataWarning
    # The warning belongs to the first caller outside the package.
    modules = (
        frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(sys._getframe())
    )
    inside = takewhile(lambda name: name.startswith("batchbayes."), modules)
    warning = _with_data(category(spelled(message, parameters)), message)
    warnings.warn(warning, stacklevel=1 + len(list(inside)))
