"""Fast QDA, LDA, naive Bayes and logistic regression, as scikit-learn estimators."""

import importlib
from types import ModuleType

from batchbayes import _core, _threads, stack
from batchbayes._discriminant import (
    LinearDiscriminantAnalysis,
    QuadraticDiscriminantAnalysis,
    RegularizedDiscriminantAnalysis,
)
from batchbayes._interchange import from_sklearn, load
from batchbayes._jobs import Tuning, Written, calibrate, evaluate, fit, predict, tune
from batchbayes._logistic import LogisticRegression
from batchbayes._messages import BackendError, DataWarning, FitError
from batchbayes._naive_bayes import (
    BernoulliNB,
    CategoricalNB,
    ComplementNB,
    GaussianNB,
    MixedNB,
    MultinomialNB,
)
from batchbayes._tables import Predictions

__version__ = _core.version()
_threads.register()

__all__ = [
    "BackendError",
    "BernoulliNB",
    "CategoricalNB",
    "ComplementNB",
    "DataWarning",
    "FitError",
    "GaussianNB",
    "LinearDiscriminantAnalysis",
    "LogisticRegression",
    "MixedNB",
    "MultinomialNB",
    "Predictions",
    "QuadraticDiscriminantAnalysis",
    "RegularizedDiscriminantAnalysis",
    "Tuning",
    "Written",
    "calibrate",
    "evaluate",
    "fit",
    "from_sklearn",
    "load",
    "predict",
    "release_gpu_memory",
    "stack",
    "tune",
]


def release_gpu_memory() -> None:
    """Hands back the GPU memory that is kept for later calls."""
    _core.release_gpu_memory()


def __getattr__(name: str) -> ModuleType:
    # These are optional, and slow to import.
    if name in ("dask", "spark"):
        return importlib.import_module(f"batchbayes.{name}")
    raise AttributeError(f"module 'batchbayes' has no attribute {name!r}")
