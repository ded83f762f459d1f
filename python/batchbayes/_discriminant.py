"""Gaussian classes with full covariances."""

import copy
import numbers
from typing import Any, Self

import numpy as np
import scipy.sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import assert_all_finite, check_consistent_length

from batchbayes import _core
from batchbayes._arrays import Array, host_rows, to_host
from batchbayes._base import Linear, fitted_attribute, refuse
from batchbayes._fitted import Fitted, Options, model_of, read_only
from batchbayes._labels import Labels
from batchbayes._preparing import Preparing
from batchbayes._shrinking import Shrinking


def _covariance_by(estimator: Any, rows: Array) -> Array:
    if not hasattr(estimator, "fit"):
        raise ValueError(
            f"covariance_estimator is {estimator!r}; give the estimator itself, "
            "of which a model file keeps only the name"
        )
    estimator = copy.deepcopy(estimator)
    estimator.fit(rows)
    if not hasattr(estimator, "covariance_"):
        raise ValueError(
            f"the covariance_estimator {type(estimator).__name__} sets no covariance_; "
            "give one from sklearn.covariance"
        )
    return np.atleast_2d(estimator.covariance_)


class _Discriminant(Preparing, Shrinking):
    solver: str
    tol: float

    def _shared_options(self) -> Options:
        if vars(self).get("covariance_estimator") is not None:
            raise refuse(self, "covariance_estimator", "only fit can call it; use a shrinkage here")
        return self._shrinking_options() | self._preparation_options()

    def _check_sklearn_parameters(self, *solvers: str) -> None:
        if self.solver not in solvers:
            raise refuse(self, "solver", f"give one of {solvers}, which all fit the same model")
        if not (isinstance(self.tol, numbers.Real) and self.tol >= 0):
            raise refuse(self, "tol", "give 0 or more")

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A weight of 3 equals three copies of the row."""
        if vars(self).get("covariance_estimator") is None:
            return super().fit(X, y, sample_weight)
        self.__dict__.pop("_fitted", None)
        if sample_weight is not None:
            raise refuse(self, "covariance_estimator", "it takes no sample_weight; use a shrinkage")
        values = self._checked(to_host(X), True, self._least_rows)
        values = np.asarray(values.toarray() if scipy.sparse.issparse(values) else values, float)
        read_only(vars(self).get("feature_names_in_"))
        labels = Labels.of(y, listed=True)
        check_consistent_length(values, labels.codes)
        assert_all_finite(values, input_name="X")
        self._fitted = self._fit_by_estimator(
            values, labels, self._schema(host_rows(values), y, labels)
        )
        return self

    def _fit_by_estimator(self, values: Array, labels: Labels, schema: Options) -> Fitted:
        plain = copy.copy(self).set_params(covariance_estimator=None)
        classes = labels.classes_given([])
        options, usual = plain._ordered_options(classes), _core.default_options()
        for name in options.keys() - {
            "model",
            "priors",
            "prior_smoothing",
            "ridge",
            "pseudo_inverse",
        }:
            if options[name] != usual[name]:
                raise refuse(self, "covariance_estimator", f"it does not go with {name}; drop one")
        rows = [values[labels.codes == k] for k in range(len(classes))]
        counts = np.bincount(labels.codes)
        estimator = vars(self)["covariance_estimator"]
        covariances = np.array([_covariance_by(estimator, own) for own in rows])
        covariances = (1 - options["ridge"]) * covariances + options["ridge"] * np.eye(
            values.shape[1]
        )
        if options["model"] == "lda":
            covariances = np.average(covariances, 0, counts)
        priors = counts + options["prior_smoothing"] if self.priors is None else self.priors
        arrays = {
            "priors": np.ones(len(classes)) if isinstance(priors, str) else to_host(priors),
            "class_weights": counts,
            "means": [own.mean(0) for own in rows],
            "covariances": covariances,
        }
        return Fitted(classes, model_of({"model": options["model"]}, schema, classes, arrays))

    @fitted_attribute
    def priors_(self, fitted: Fitted) -> Array:
        return fitted.by_class(fitted.model.priors)

    @fitted_attribute
    def means_(self, fitted: Fitted) -> Array:
        return fitted.by_class(fitted.model.means)


class LinearDiscriminantAnalysis(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, _Discriminant, Linear
):
    """Gaussian classes that share one covariance, with scikit-learn's parameters.

    `shrinkage` may also be "ledoit-wolf", "oas" or "cv", and goes with any solver. `components`
    confines the class means to so many Fisher directions; `n_components` only cuts `transform`.
    """

    n_components: int | None

    def __init__(
        self,
        solver: str = "svd",
        shrinkage: Any = None,
        priors: Any = None,
        n_components: int | None = None,
        store_covariance: bool = False,
        tol: float = 1e-4,
        covariance_estimator: Any = None,
        *,
        shrinkage_target: str = "identity",
        cv: int | str = 5,
        ridge: float = 0.0,
        rank: int | None = None,
        components: int | None = None,
        prior_smoothing: float = 0.0,
        divisor: str = "mle",
        unit_length: bool = False,
        marginalise: bool = False,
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

    def _options(self, classes: Array | None) -> Options:
        self._check_sklearn_parameters("svd", "lsqr", "eigen")
        if self.n_components is not None and self.n_components < 1:
            raise refuse(self, "n_components", "give 1 or more")
        # The other solvers take no notice of `tol` in scikit-learn.
        least_deviation = self.tol if self.solver == "svd" else 1e-4
        return {"model": "lda", "pseudo_inverse": least_deviation, **self._shared_options()}

    def _fit_statistics(
        self, statistics: _core.Statistics, classes: Array, schema: Options, *more: Any
    ) -> Fitted:
        features = len(classes) if "preparation" in schema else self.n_features_in_
        self._check_components(features, len(statistics.classes))
        return super()._fit_statistics(statistics, classes, schema, *more)

    def _check_components(self, features: int, classes: int) -> None:
        if (self.n_components or 1) > max(1, min(features, classes - 1)):
            raise ValueError("n_components cannot be larger than min(n_features, n_classes - 1)")

    def _singular_statistics(self, fitted: Fitted) -> _core.Statistics | None:
        """Those behind a pseudo-inverse, whose model has other means and a full covariance."""
        options = fitted.model.options
        is_plain = options["shrinkage_rule"] == "fixed" and not any(
            options[name] for name in ("shrinkage", "ridge", "rank", "components")
        )
        is_singular = is_plain and not fitted.prepares_columns and fitted.model.factors(0)[1].size
        return fitted.statistics if is_singular else None

    @fitted_attribute
    def means_(self, fitted: Fitted) -> Array:
        if fitted.statistics is None or (statistics := self._singular_statistics(fitted)) is None:
            return fitted.by_class(fitted.model.means)
        return fitted.by_class([statistics.mean(k) for k in range(len(fitted.classes))])

    @fitted_attribute
    def covariance_(self, fitted: Fitted) -> Array:
        if fitted.statistics is None or (statistics := self._singular_statistics(fitted)) is None:
            return fitted.model.covariance(0)
        weights = fitted.model.class_weights
        means = np.count_nonzero(weights) if fitted.model.options["divisor"] == "unbiased" else 0
        return np.asarray(statistics.scatter(0) / (weights.sum() - means))

    @fitted_attribute
    def _fisher(self, fitted: Fitted) -> tuple[Array, Array, Array]:
        if len(fitted.classes) == 1:
            return fitted.model.means[0], np.empty((0, fitted.model.means.shape[1])), np.empty(0)
        return fitted.model.fisher()

    @property
    def xbar_(self) -> Any:
        return self._fisher[0]

    @property
    def scalings_(self) -> Any:
        return self._fisher[1].T

    @property
    def explained_variance_ratio_(self) -> Any:
        return self._fisher[2][: self.n_components]

    @property
    def _n_features_out(self) -> int:
        return len(self.explained_variance_ratio_)

    def transform(self, X: Any) -> Any:
        """The Fisher projection, with unit variance within the classes."""
        self._check_components(len(self.xbar_), len(self.classes_))
        coordinates, origin = self._project(X, self.xbar_, self.scalings_.T[: self._n_features_out])
        return origin.give(coordinates)


class _Quadratic(_Discriminant):
    @fitted_attribute
    def covariance_(self, fitted: Fitted) -> list[Array]:
        return [
            fitted.model.covariance(k) for k in fitted.by_class(range(len(fitted.classes))).tolist()
        ]

    @fitted_attribute
    def _axes(self, fitted: Fitted) -> list[Any]:
        return [np.linalg.eigh(covariance) for covariance in self.covariance_]

    @property
    def scalings_(self) -> list[Array]:
        return [values[::-1] for values, _ in self._axes]

    @property
    def rotations_(self) -> list[Array]:
        return [vectors[:, ::-1] for _, vectors in self._axes]

    def decision_function(self, X: Any) -> Any:
        """The log odds of two classes; for more, log p(x, class) without its term in 2 pi."""
        if len(self.classes_) == 2:
            (scores,), origin = self._scores(X, "log_proba")
            log_proba = self._fitted.by_class(to_host(scores), 1)
            return origin.give(log_proba[:, 1] - log_proba[:, 0])
        joint, origin = self._joint(X)
        features = self.means_.shape[1] - len(self._fitted.model.dropped_features)
        return origin.give(joint + float(features * np.log(2 * np.pi) / 2))


class QuadraticDiscriminantAnalysis(_Quadratic):
    """Gaussian classes with a covariance each, with scikit-learn's parameters.

    `shrinkage` may also be "ledoit-wolf", "oas" or "cv". It and `reg_param` go with any solver.
    Rank is judged without regard to units, so `tol` has no effect.
    """

    reg_param: float

    def __init__(
        self,
        *,
        solver: str = "svd",
        shrinkage: Any = None,
        priors: Any = None,
        reg_param: float = 0.0,
        store_covariance: bool = False,
        tol: float = 1e-4,
        covariance_estimator: Any = None,
        pooling: Any = 0.0,
        shrinkage_target: str = "identity",
        cv: int | str = 5,
        rank: int | None = None,
        correlation: bool = False,
        distance_only: bool = False,
        prior_smoothing: float = 0.0,
        divisor: str = "mle",
        unit_length: bool = False,
        marginalise: bool = False,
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

    def _options(self, classes: Array | None) -> Options:
        self._check_sklearn_parameters("svd", "eigen")
        if not 0 <= self.reg_param <= 1:
            raise refuse(self, "reg_param", "give a value from 0 to 1")
        return {"model": "qda", "ridge": self.reg_param, **self._shared_options()}


class RegularizedDiscriminantAnalysis(_Quadratic):
    """Friedman's compromise between QDA (a `pooling` of 0) and LDA (of 1)."""

    def __init__(
        self,
        *,
        pooling: Any = 0.5,
        shrinkage: Any = 0.1,
        shrinkage_target: str = "identity",
        ridge: float = 0.0,
        rank: int | None = None,
        cv: int | str = 5,
        correlation: bool = False,
        distance_only: bool = False,
        priors: Any = None,
        prior_smoothing: float = 0.0,
        divisor: str = "mle",
        unit_length: bool = False,
        marginalise: bool = False,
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

    def _options(self, classes: Array | None) -> Options:
        return {"model": "qda", **self._shared_options()}
