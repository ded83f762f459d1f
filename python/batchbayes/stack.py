"""Cross-validation of many small problems in one call: decoding over time, and searchlights."""

import functools
import itertools
import numbers
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.base import clone
from sklearn.model_selection import check_cv
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_random_state

from batchbayes import _core
from batchbayes._arrays import Array, to_host
from batchbayes._base import Classifier
from batchbayes._fitted import Options
from batchbayes._interchange import unfitted_counterpart
from batchbayes._labels import Labels
from batchbayes._messages import spelled
from batchbayes._preparing import Preparing
from batchbayes._shrinking import Shrinking

__all__ = ["Result", "cross_validate"]

# As the library's `StackMetric` numbers them.
_METRICS = {"accuracy": 0, "balanced_accuracy": 1, "roc_auc": 2, "roc_auc_ovr": 2}
_QUIET_SECONDS = 2.0


@dataclass(frozen=True)
class Result:
    """With `generalise`, "slices" below stands for training slices x test slices.

    scores : folds x slices; NaN where there is no model.
    null : permutations x slices, each the mean over the folds; None without permutations.
    p_values : for each slice's mean score, corrected for all slices by the maximum statistic.
    failures : for each slice that some fold could not be fitted to, the reason.
    splits : the training rows and the test rows of each fold.
    """

    scores: Array
    null: Array | None
    p_values: Array | None
    failures: dict[int, str]
    splits: list[tuple[Array, Array]] = field(repr=False)
    _sources: Callable[[int], Array] = field(repr=False)

    def permutation(self, number: int) -> Array:
        """`y[result.permutation(i)]` are the labels behind `result.null[i]`."""
        return self._sources(range(0 if self.null is None else len(self.null))[number])


class _ProgressLine:
    """On standard error, once a run has proved to be long."""

    def __init__(self) -> None:
        self._start = time.monotonic()
        self._percent: int | None = None

    def __call__(self, share: float) -> None:
        seconds, percent = time.monotonic() - self._start, int(100 * share)
        if seconds > _QUIET_SECONDS and percent != self._percent and share > 0:
            self._percent = percent
            self._show(f"{percent}%, about {seconds * (1 - share) / share:.0f} s to go", "")

    def close(self) -> None:
        if self._percent is not None:
            self._show(f"ended after {time.monotonic() - self._start:.0f} s", "\n")

    @staticmethod
    def _show(text: str, end: str) -> None:
        print(f"\rcross_validate: {text:<32}", end=end, file=sys.stderr, flush=True)


def _is_plain_scaler(step: Any) -> bool:
    return type(step) is StandardScaler and step.with_std


def _own_estimator(estimator: Any) -> Classifier:
    if isinstance(estimator, Pipeline):
        *steps, last = (step for _, step in estimator.steps)
        own = _own_estimator(last)
        if not steps:
            return own
        if (
            all(map(_is_plain_scaler, steps))
            and isinstance(own, Preparing)
            and not vars(own).get("unit_length")
        ):
            scaled: Classifier = clone(own).set_params(standardise=True)
            return scaled
        raise TypeError(
            "a pipeline may only be a StandardScaler before LDA or QDA; transform X beforehand"
        )
    found = estimator if isinstance(estimator, Classifier) else unfitted_counterpart(estimator)
    if not isinstance(found, Shrinking):
        raise TypeError(f"estimator is a {type(estimator).__name__}; give LDA, QDA or GaussianNB")
    return found


def _indices(values: Any, name: str) -> Array:
    indices = np.asarray(values)
    if indices.size and (indices.dtype.kind not in "iub" or indices.ndim != 1):
        raise ValueError(f"{name} have to be lists of indices, or masks")
    return np.ascontiguousarray(
        np.flatnonzero(indices) if indices.dtype == bool else indices, np.int64
    )


def _neighbourhood_fields(neighbourhoods: Any, X: Array) -> Options:
    """As the rows of a CSR matrix."""
    lists: list[Any] = []
    if neighbourhoods is not None and X.ndim != 2:
        raise ValueError("with neighbourhoods, X has to be rows x features")
    if scipy.sparse.issparse(neighbourhoods):
        if neighbourhoods.shape[1] != X.shape[1]:
            raise ValueError(
                f"neighbourhoods has {neighbourhoods.shape[1]} columns, and X {X.shape[1]} features"
            )
        matrix = scipy.sparse.csr_array(neighbourhoods) != 0
        starts, features = matrix.indptr, matrix.indices
    else:
        if neighbourhoods is not None:
            lists = [_indices(one, "neighbourhoods") for one in neighbourhoods]
        starts = [0, *itertools.accumulate(map(len, lists))]
        features = np.concatenate([np.empty(0, np.int64), *lists])
    if neighbourhoods is not None and len(starts) < 2:
        raise ValueError("neighbourhoods is empty; give at least one")
    return {
        "neighbourhood_starts": np.ascontiguousarray(starts, np.int64),
        "neighbourhood_features": np.ascontiguousarray(features, np.int64),
    }


def _as_stack(X: Any) -> Array:
    values = np.asarray(X.toarray() if scipy.sparse.issparse(X) else to_host(X))
    if values.ndim not in (2, 3) or values.size == 0:
        raise ValueError(
            f"X has the shape {values.shape}; give rows x features x slices, or rows x features"
        )
    if values.dtype.kind == "c":
        raise ValueError("X is complex; give its amplitudes, or its two parts as features")
    is_plain = values.dtype.kind in "biuf" and values.dtype.isnative and values.itemsize <= 8
    return values if is_plain and values.flags.aligned else values.astype(float)


def cross_validate(
    estimator: Any,
    X: Any,
    y: Any,
    cv: Any = 5,
    groups: Any = None,
    scoring: str = "roc_auc",
    generalise: bool = False,
    neighbourhoods: Any = None,
    permutations: int = 0,
    random_state: Any = None,
    *,
    progress: bool | Callable[[float], Any] = True,
) -> Result:
    """Fits and scores a model for each slice, each fold and each permutation of the labels.

    estimator : LDA, QDA or GaussianNB, ours or scikit-learn's, perhaps after a StandardScaler.
    X : rows x features x slices; or rows x features, where each of `neighbourhoods` is a slice.
    cv, groups : as in scikit-learn. Labels are permuted within groups, unless each has one class.
    scoring : "roc_auc", "accuracy" or "balanced_accuracy".
    generalise : whether each slice's models are tested on every slice.
    neighbourhoods : lists of features, or a sparse matrix with a row for each.
    progress : whether a long run shows it; or a function that is told the share done.
    """
    own, values = _own_estimator(estimator), _as_stack(X)
    if not isinstance(scoring, str) or scoring not in _METRICS:
        raise ValueError(
            f"scoring is {scoring!r}; give 'roc_auc', 'accuracy' or 'balanced_accuracy'"
        )
    if not isinstance(permutations, numbers.Integral):
        raise TypeError(f"permutations is {permutations!r}; give their number")
    labels = Labels.of(y, listed=True)
    groups = None if groups is None else np.asarray(to_host(groups))
    for name, column in (("y", labels.codes), ("groups", groups)):
        if column is not None and column.shape != (len(values),):
            raise ValueError(
                f"{name} has the shape {column.shape}; give one for each of {len(values)} rows"
            )
    # The labels themselves, whose type a splitter may look at.
    given = labels.classes_given([])[labels.codes]
    folds = check_cv(cv, given, classifier=True).split(values, given, groups)
    splits = [(_indices(training, "folds"), _indices(test, "folds")) for training, test in folds]
    how = {
        "splits": splits,
        "metric": _METRICS[scoring],
        "generalise": bool(generalise),
        "permutations": int(permutations),
        "seed": int(check_random_state(random_state).randint(2**63)) if permutations else 0,
        "groups": _indices(
            [] if groups is None else np.unique(groups, return_inverse=True)[1], "groups"
        ),
        **_neighbourhood_fields(neighbourhoods, values),
    }

    stack = values if values.ndim == 3 else values[:, :, None]
    batch = _core.Batch(_core.Rows(stack[:, :, 0], []), labels.codes, labels.names(), None)
    options, placement, line = (
        own._ordered_options(labels.classes),
        own._placement(),
        _ProgressLine(),
    )
    report = progress if callable(progress) else line if progress else float
    try:
        scores, null, p_values, failures = _core.cross_validate_stack(
            batch,
            stack.shape[2],
            stack.strides[2] // stack.itemsize,
            options,
            how,
            report,
            placement,
        )
    finally:
        line.close()
    shape = (stack.shape[2],) * 2 if generalise else (len(scores) // len(splits),)
    return Result(
        scores.reshape(-1, *shape),
        null.reshape(-1, *shape) if permutations else None,
        p_values.reshape(shape) if permutations else None,
        {number: spelled(message, placement[4]) for number, message in failures.items()},
        splits,
        functools.partial(_sources, labels.codes, how | _neighbourhood_fields(None, values)),
    )


def _sources(codes: Array, how: Options, number: int) -> Array:
    return _core.stack_permutation(codes, how, number)
