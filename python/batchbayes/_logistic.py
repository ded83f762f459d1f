"""Logistic regression."""

import dataclasses
import functools
import numbers
import warnings
from typing import Any, Self

import numpy as np
import scipy.sparse

from batchbayes import _core
from batchbayes._arrays import Array
from batchbayes._base import Linear, fitted_attribute, refuse
from batchbayes._callbacks import CallbackSupportMixin, Tasks, with_callbacks
from batchbayes._fitted import Fitted, Options, Placement, model_of, with_first_class
from batchbayes._labels import Labels
from batchbayes._messages import DataWarning
from batchbayes._preparing import Preparing

_SOLVERS = ("lbfgs", "liblinear", "newton-cg", "newton-cholesky", "sag", "saga")
_L1_SHARES = {"l1": 1.0, "l2": 0.0}


class LogisticRegression(CallbackSupportMixin, Preparing, Linear):
    """Binary or multinomial, with scikit-learn's parameters and any of its penalties.

    Features need no scaling. The fit stops at a gradient of `tol` / 100 in standardised units.
    The method follows from the data, so `solver` names only the objective, and `dual` nothing:
    "liblinear" penalises the intercept too, and the others are alike.
    """

    penalty: str | None
    C: float
    l1_ratio: float | None
    tol: float
    fit_intercept: bool
    intercept_scaling: float
    class_weight: Any
    solver: str
    max_iter: int
    verbose: int
    warm_start: bool
    # The last fit, while the next is starting from it.
    _earlier: Fitted | None = None
    # While a fit with callbacks runs.
    _tasks: Tasks | None = None

    def __init__(
        self,
        penalty: str | None = "deprecated",
        *,
        C: float = 1.0,
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        random_state: Any = None,
        solver: str = "lbfgs",
        max_iter: int = 100,
        verbose: int = 0,
        warm_start: bool = False,
        categorical: Any = None,
        min_category_rows: int = 1,
        impute: str | None = None,
        log1p: Any = None,
        standardise: bool = False,
        cross_calibrate: bool = False,
        backend: str = "auto",
        precision: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _needs_classes(self) -> bool:
        return (
            isinstance(self.class_weight, dict) or self.solver == "liblinear" or not self.max_iter
        )

    def _check_parameters(self) -> None:
        if self.penalty not in ("deprecated", "elasticnet", None, *_L1_SHARES):
            raise refuse(self, "penalty", "give 'l1', 'l2', 'elasticnet' or None")
        if not 0 <= (self.l1_ratio or 0) <= 1 or (self.penalty, self.l1_ratio) == (
            "elasticnet",
            None,
        ):
            raise refuse(self, "l1_ratio", "give the L1 penalty's share, from 0 to 1")
        if self.solver not in _SOLVERS:
            raise refuse(self, "solver", f"give one of {_SOLVERS}")
        for name in ("C", "intercept_scaling"):
            if not (isinstance(value := getattr(self, name), numbers.Real) and float(value) > 0):
                raise refuse(self, name, "give a positive value")
        if not isinstance(self.class_weight, dict) and self.class_weight not in (None, "balanced"):
            raise refuse(self, "class_weight", "give a dict, 'balanced' or None")

    def _weights_of(self, classes: Array | None) -> list[float] | None:
        if not isinstance(self.class_weight, dict) or classes is None:
            return None
        # A fold of a cross-validation may lack a class, but a misspelt one leaves another bare.
        unknown = set(self.class_weight) - set(classes)
        if unknown and set(classes) - set(self.class_weight):
            raise ValueError(f"class_weight has {unknown}, which y lacks; use y's own labels")
        return [self.class_weight.get(label, 1.0) for label in classes]

    def _start(self, classes: Array | None) -> Options:
        if self._earlier is not None:
            model = self._earlier.model
            coefficients, intercept = with_first_class(*model.linear(), len(model.classes))
            # A class of weight 0 has an intercept of -inf.
            return {"start": np.column_stack([np.nan_to_num(intercept, neginf=0), coefficients])}
        # A fit of no steps is how an estimator is given its shape, to set the coefficients of.
        if not self.max_iter and classes is not None and not self._asks_to_prepare():
            return {"start": np.zeros((len(classes), 1 + self.n_features_in_))}
        return {}

    def _options(self, classes: Array | None) -> Options:
        self._check_parameters()
        is_liblinear = self.solver == "liblinear"
        if is_liblinear and classes is not None and len(classes) > 2:
            raise refuse(
                self,
                "solver",
                "its objective is for two classes; use another, or OneVsRestClassifier",
            )
        strength = 0.0 if self.penalty is None else 1 / self.C
        l1_share = _L1_SHARES.get(self.penalty or "", self.l1_ratio or 0.0)
        return {
            "model": "logistic",
            "l1": strength * l1_share,
            "l2": strength * (1 - l1_share),
            "no_intercept": not self.fit_intercept,
            "intercept_scaling": self.intercept_scaling
            if is_liblinear and self.fit_intercept
            else 0,
            "class_weights": self._weights_of(classes),
            "balanced_classes": self.class_weight == "balanced",
            "tolerance": self.tol / 100,
            "max_iterations": self.max_iter,
            **self._start(classes),
            **self._preparation_options(),
        }

    @with_callbacks
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A weight of 3 equals three copies of the row."""
        if self.penalty is None and self.C not in (1, np.inf):
            warnings.warn("C has no effect beside penalty=None", DataWarning, 2)
        if self.l1_ratio and self.l1_ratio != _L1_SHARES.get(self.penalty or "l2", self.l1_ratio):
            warnings.warn(f"l1_ratio has no effect beside penalty={self.penalty!r}", DataWarning, 2)
        is_warm = self.warm_start and self.__sklearn_is_fitted__()
        tasks = Tasks(self, X, y, sample_weight) if vars(self).get("_skl_callbacks") else None
        self._earlier, self._tasks = self._state() if is_warm else None, tasks
        try:
            super().fit(X, y, sample_weight)
        finally:
            del self._earlier, self._tasks
        if tasks:
            tasks.finish()
        if self.verbose:
            print(f"LogisticRegression took {self.n_iter_[0]} iterations")
        return self

    def _fit_batch(
        self, batch: _core.Batch, labels: Labels, schema: Options, placement: Placement
    ) -> Fitted:
        # The estimators that the callbacks get are copies of this one, and must not hold these.
        tasks, self._tasks = self._tasks, None
        if tasks is None:
            return super()._fit_batch(batch, labels, schema, placement)

        def fitted_of(model: _core.Model) -> Fitted:
            return Fitted(labels.classes_given(model.classes), model)

        watch = functools.partial(tasks.after_iteration, fitted_of)
        options = self._ordered_options(labels.classes)
        return fitted_of(_core.fit_watched(batch, schema, options, placement, watch))

    def _fit_statistics(
        self,
        statistics: _core.Statistics,
        classes: Array,
        schema: Options,
        ask: Any,
        placement: Placement,
    ) -> Fitted:
        return Fitted(classes, statistics.fit(True, ask, self._ordered_options(classes), placement))

    @staticmethod
    def _linear_of(fitted: Fitted) -> tuple[Array, Array]:
        def derive() -> tuple[Array, Array]:
            coefficients, intercept = fitted.linear()
            # Only differences between classes matter. An L1 penalty has settled their level, and
            # otherwise scikit-learn's add up to zero.
            if len(fitted.classes) == 2 or fitted.model.options["l1"]:
                return coefficients, intercept
            possible = np.isfinite(intercept)
            return coefficients - coefficients[possible].mean(0), intercept - intercept[
                possible
            ].mean()

        return fitted.imported.get("_linear") or fitted.derived("_linear", derive)

    @property
    def _linear(self) -> tuple[Array, Array]:
        return self._linear_of(self._state())

    def _state(self) -> Fitted:
        """The model follows any change made in place to `coef_` or `intercept_`."""
        fitted = super()._state()
        if fitted.editable and not all(
            np.array_equal(*pair)
            for pair in zip(fitted.editable, self._linear_of(fitted), strict=True)
        ):
            self._fitted = self._with_linear(fitted, *fitted.editable)
            self._fitted.editable = fitted.editable
        return self._fitted

    def __getstate__(self) -> Any:
        if self.__sklearn_is_fitted__():
            self._state()
        return super().__getstate__()

    def _editable(self) -> list[Array]:
        fitted = self._state()
        fitted.editable = fitted.editable or [np.array(part) for part in self._linear]
        return fitted.editable

    @property
    def coef_(self) -> Any:
        is_sparse = self._state().imported.get("_is_sparse")
        return scipy.sparse.csr_matrix(self._linear[0]) if is_sparse else self._editable()[0]

    @coef_.setter
    def coef_(self, values: Any) -> None:
        dense = values.toarray() if scipy.sparse.issparse(values) else values
        self._fitted = self._with_linear(self._state(), dense, self._linear[1])

    @property
    def intercept_(self) -> Any:
        return self._editable()[1]

    @intercept_.setter
    def intercept_(self, values: Any) -> None:
        self._fitted = self._with_linear(self._state(), self._linear[0], values)

    def _with_linear(self, fitted: Fitted, coefficients: Any, intercept: Any) -> Fitted:
        """Another model, so that scores, files and a warm start all follow."""
        shape = self._linear_of(fitted)[0].shape
        if np.shape(coefficients) != shape:
            raise ValueError(f"coef_ has the shape {np.shape(coefficients)}; give {shape}")
        linear = (
            np.array(coefficients, float),
            np.array(np.broadcast_to(intercept, shape[0]), float),
        )
        old, classes = fitted.model, fitted.classes
        arrays = dict(
            zip(("coefficients", "intercept"), with_first_class(*linear, len(classes)), strict=True)
        )
        arrays |= dict.fromkeys(("priors", "class_weights"), fitted.by_class(old.priors))
        schema = old.schema | (
            {"features": old.features, "families": []} if old.preparation else {}
        )
        model = model_of({"model": "logistic"}, schema, classes, arrays)
        model = model.with_preparation(old.preparation) if old.preparation else model
        imported = (
            {"n_iter_": np.array([old.iterations], np.int32)}
            | fitted.imported
            | {"_linear": linear}
        )
        return Fitted(classes, model, imported=imported)

    def _show_as(self, is_sparse: bool) -> Self:
        fitted = self._state()
        self._fitted = dataclasses.replace(
            fitted, imported=fitted.imported | {"_is_sparse": is_sparse}
        )
        return self

    def sparsify(self) -> Self:
        """Has `coef_` be a sparse matrix. Scoring stays as it is."""
        return self._show_as(True)

    def densify(self) -> Self:
        return self._show_as(False)

    @fitted_attribute
    def n_iter_(self, fitted: Fitted) -> Array:
        return np.array([fitted.model.iterations], np.int32)
