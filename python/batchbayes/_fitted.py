"""What an estimator has learned."""

import copyreg
import json
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from batchbayes import _core
from batchbayes._arrays import HOST, Array, Origin, host_rows
from batchbayes._labels import Labels, model_order, names_of

Options = dict[str, Any]
# The backend, precision, threads and device; and the estimator's parameters, for messages.
Placement = tuple[str, str, int, int, str]
T = TypeVar("T")


def needs_preparation(schema: Options, options: Options) -> bool:
    return options["model"] in ("qda", "lda", "logistic") and (
        "categorical" in schema["families"]
        or any(name in options for name in ("categorical", "impute", "log1p", "standardise"))
    )


def _from_file_bytes(kind: str, content: bytes) -> Any:
    return getattr(_core, kind).from_bytes(content)


def _to_file_bytes(saved: _core.Model | _core.Statistics) -> tuple[Any, ...]:
    """A pickle holds the file format, so it lasts as long as a file does."""
    return _from_file_bytes, (type(saved).__name__, saved.to_bytes())


copyreg.pickle(_core.Model, _to_file_bytes)
copyreg.pickle(_core.Statistics, _to_file_bytes)


def model_of(
    options: Options, schema: Options, classes: Array, arrays: Options, categories: Any = ()
) -> _core.Model:
    """From parameters, which are in the order of `classes` but for LDA's one covariance."""
    order = model_order(classes)

    def ordered(name: str, values: Any) -> Array:
        is_shared = name == "covariances" and options["model"] == "lda"
        return np.ascontiguousarray(
            values if order is None or is_shared else np.asarray(values)[order], float
        )

    arrays = {name: ordered(name, values) for name, values in arrays.items()}
    arrays["class_weights"] = np.maximum(arrays["class_weights"], np.finfo(float).tiny)
    names = names_of(classes if order is None else classes[order])
    return _core.Model.from_parameters(options, schema, names, list(categories), arrays)


def with_first_class(coefficients: Any, intercept: Any, classes: int) -> tuple[Array, Array]:
    """A row for each class, where two classes come as the second one's log odds."""
    coefficients = coefficients.toarray() if hasattr(coefficients, "toarray") else coefficients
    intercept = np.broadcast_to(intercept, len(coefficients))
    if classes != 2:
        return np.asarray(coefficients), intercept
    return np.vstack([np.zeros_like(coefficients), coefficients]), np.append(0, intercept)


def read_only(value: T) -> T:
    """Scoring does not read the fitted attributes, so a change to one would only make it wrong."""
    if isinstance(value, np.ndarray):
        value.flags.writeable = False
    for part in value if isinstance(value, list | tuple) else ():
        read_only(part)
    return value


@dataclass(frozen=True)
class KeptBatch:
    """Ledoit-Wolf has to see the rows again, so `partial_fit` keeps copies for it."""

    values: Any
    labels: Labels
    weights: Array | None

    def batch(self) -> _core.Batch:
        return _core.Batch(
            host_rows(self.values), self.labels.codes, self.labels.names(), self.weights
        )


@dataclass(frozen=True)
class Pending:
    """A fit that is put off, since the first batches may not determine a model yet."""

    options: Options
    placement: Placement


@dataclass
class Fitted:
    """It changes only by filling in what can be derived from it, so threads may share it."""

    classes: Array
    estimate: _core.Model | Pending
    statistics: _core.Statistics | None = None
    schema: Options | None = None
    batches: Sequence[KeptBatch] = ()
    # Fitted attributes that an imported model cannot derive.
    imported: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.classes = read_only(np.array(self.classes))
        self.imported = {name: read_only(value) for name, value in self.imported.items()}
        known = None if isinstance(self.estimate, Pending) else self.estimate.classes
        self.order = model_order(self.classes, known)
        # The values that stood for missing ones in the table that a job fitted the model to.
        self.missing = (
            (self.schema or {}).get("missing", [])
            if isinstance(self.estimate, Pending)
            else self.estimate.missing
        )
        self.prepares_columns = (
            needs_preparation(self.schema or {"families": []}, self.estimate.options)
            if isinstance(self.estimate, Pending)
            else self.estimate.prepares_columns
        )
        # The copies of the coefficients and intercepts that a logistic regression has handed out.
        self.editable: list[Array] = []
        self._derived: dict[Any, Any] = {}
        self._lock = threading.RLock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Fitted, (
            self.classes,
            self.estimate,
            self.statistics,
            self.schema,
            self.batches,
            self.imported,
        )

    def derived(self, key: Any, make: Callable[[], T]) -> T:
        if key not in self._derived:
            with self._lock:
                if key not in self._derived:
                    self._derived[key] = make()
        value: T = self._derived[key]
        return value

    @property
    def model(self) -> _core.Model:
        pending = self.estimate
        if not isinstance(pending, Pending):
            return pending

        # Older pickles lack the parameters.
        placement: Any = (*pending.placement, "")[:5]

        def ask(query: Any) -> Array:
            answers = [_core.answer(query, kept.batch(), placement) for kept in self.batches]
            return np.asarray(np.sum(answers, axis=0))

        statistics = self.statistics
        assert statistics is not None
        return self.derived("model", lambda: statistics.fit(False, ask, pending.options, placement))

    @property
    def preparation(self) -> Options:
        """Of a model that prepares its columns, as docs/model-file.md describes it."""
        return self.derived("preparation", lambda: dict(json.loads(self.model.preparation)))

    def categories(self) -> dict[int, list[str]]:
        """Of each categorical column that the model prepares. A pending fit lists none yet."""
        if isinstance(self.estimate, Pending):
            families = (self.schema or {}).get("families", ())
            return {j: [] for j, family in enumerate(families) if family == "categorical"}
        steps = enumerate(self.preparation["steps"])
        return {j: step.get("categories", []) for j, step in steps if "feature_of" in step}

    @property
    def has_text_categories(self) -> bool:
        """Whether it goes back to a model of the program's whose categories are not all numbers."""
        return bool((self.schema or {}).get("text_categories"))

    def bare(self) -> "Fitted":
        return Fitted(self.classes, self.model)

    def by_class(self, values: Any, axis: int = 0) -> Array:
        """From the library's order of classes to that of `classes`."""
        array = np.asarray(values)
        return array if self.order is None else array.take(np.argsort(self.order), axis)

    def linear(self) -> tuple[Array, Array]:
        """Coefficients and intercepts; for two classes, those of the second one's log odds."""
        coefficients, intercept = self.model.linear()
        if len(self.classes) != 2:
            return self.by_class(coefficients), self.by_class(intercept)
        return (coefficients, intercept) if self.order is None else (-coefficients, -intercept)

    def labels(self, indices: Any, origin: Origin = HOST) -> Any:
        in_order = self.classes if self.order is None else self.classes[self.order]
        return origin.give_entries(in_order, indices)
