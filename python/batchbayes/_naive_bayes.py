"""Features that are independent within each class. All of these skip NaN."""

import warnings
from typing import Any, ClassVar

import numpy as np
import scipy.sparse
import scipy.special

from batchbayes import _core
from batchbayes._arrays import Array, to_host
from batchbayes._base import fitted_attribute, refuse
from batchbayes._fitted import Fitted, Options
from batchbayes._generative import Generative
from batchbayes._labels import values_named
from batchbayes._messages import DataWarning
from batchbayes._shrinking import Shrinking

# CategoricalNB has a category for every number up to the highest.
_MOST_CATEGORIES = 10**6


def _log(values: Array) -> Array:
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(values))


def _alpha_options(alpha: Array) -> Options:
    return {"feature_alphas": alpha.ravel().tolist()} if alpha.ndim else {"alpha": float(alpha)}


def complement_weights(model: _core.Model) -> Array:
    logs = _log(np.column_stack([model.probabilities(j) for j in range(len(model.features))]))
    sums = logs.sum(1, keepdims=True)
    return logs / np.where(sums < 0, sums, -1) if model.options["normalise_weights"] else -logs


class _NaiveBayes(Generative):
    _skips_missing: ClassVar[bool] = True

    @fitted_attribute
    def class_count_(self, fitted: Fitted) -> Array:
        return fitted.by_class(fitted.model.class_weights)

    @fitted_attribute
    def class_prior_(self, fitted: Fitted) -> Array:
        return fitted.by_class(fitted.model.priors)

    @fitted_attribute
    def class_log_prior_(self, fitted: Fitted) -> Array:
        return _log(self.class_prior_)

    def predict_joint_log_proba(self, X: Any) -> Any:
        """log p(x, class)."""
        joint, origin = self._joint(X)
        return origin.give(joint)


class _WithGaussians(_NaiveBayes, Shrinking):
    @fitted_attribute
    def theta_(self, fitted: Fitted) -> Array:
        return fitted.by_class(fitted.model.means)

    @fitted_attribute
    def var_(self, fitted: Fitted) -> Array:
        return fitted.by_class([fitted.model.variances(k) for k in range(len(fitted.classes))])


class GaussianNB(_WithGaussians):
    """A diagonal Gaussian for each class, with scikit-learn's parameters.

    Without `var_smoothing`, a variance is at least 1e-9 of its own feature's overall variance.
    At a `pooling` of 1 it is diagonal LDA, or with `centroid_shrinkage` nearest shrunken centroids.
    """

    def __init__(
        self,
        *,
        priors: Any = None,
        var_smoothing: float | None = None,
        pooling: Any = 0.0,
        shrinkage: Any = None,
        shrinkage_target: str = "identity",
        cv: int | str = 5,
        ridge: float = 0.0,
        prior_smoothing: float = 0.0,
        divisor: str = "mle",
        centroid_shrinkage: float | None = None,
        unit_length: bool = False,
        cross_calibrate: bool = False,
        backend: str = "auto",
        precision: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _options(self, classes: Array | None) -> Options:
        return {"model": "gaussian-nb", **self._shrinking_options()}

    @fitted_attribute
    def selected_features_(self, fitted: Fitted) -> Array:
        """By index: those that are not dropped, and in which shrunken centroids differ."""
        return np.array(fitted.model.selected_features, np.intp)

    @fitted_attribute
    def epsilon_(self, fitted: Fitted) -> float:
        """What `var_smoothing` has added to every variance."""
        share = fitted.model.options["var_smoothing"] or 0.0
        weights = self.class_count_ / self.class_count_.sum()
        overall = weights @ (self.var_ + (self.theta_ - weights @ self.theta_) ** 2)
        return float(share * overall.max() / (1 + share))


class _Discrete(_NaiveBayes):
    _least_rows: ClassVar[int] = 1
    _is_positive_only: ClassVar[bool] = True
    alpha: Any
    force_alpha: bool
    fit_prior: bool
    class_prior: Any

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True
        tags.input_tags.positive_only = self._is_positive_only
        return tags

    def _counting_options(self, model: str) -> Options:
        alpha = np.asarray(to_host(self.alpha), float)
        if not self.force_alpha and (is_tiny := (alpha >= 0) & (alpha < 1e-10)).any():
            warnings.warn("alpha is raised to 1e-10; force_alpha=True keeps it", DataWarning, 2)
            alpha = np.where(is_tiny, 1e-10, alpha)
        return {
            "model": model,
            **_alpha_options(alpha),
            "priors": self.class_prior,
            "uniform_priors": self.class_prior is None and not self.fit_prior,
        }

    def _by_feature(self, fitted: Fitted, table_of: Any) -> list[Array]:
        return [
            fitted.by_class(table_of(j).reshape(len(fitted.classes), -1))
            for j in range(self.n_features_in_)
        ]

    def _counts(self, fitted: Fitted) -> list[Array]:
        if fitted.statistics is None:
            raise AttributeError("a model file has probabilities, but no counts")
        return self._by_feature(fitted, fitted.statistics.counts)


class _Counting(_Discrete):
    @fitted_attribute
    def feature_count_(self, fitted: Fitted) -> Array:
        return np.hstack(self._counts(fitted))

    @fitted_attribute
    def feature_log_prob_(self, fitted: Fitted) -> Array:
        tables = self._by_feature(fitted, fitted.model.probabilities)
        return _log(np.column_stack([table[:, -1] for table in tables]))


class BernoulliNB(_Counting):
    """Features that are 1 above a threshold, with scikit-learn's parameters."""

    _is_positive_only: ClassVar[bool] = False
    binarize: float | None

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        binarize: float | None = 0.0,
        fit_prior: bool = True,
        class_prior: Any = None,
        prior_smoothing: float = 0.0,
        cross_calibrate: bool = False,
        backend: str = "auto",
        precision: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _options(self, classes: Array | None) -> Options:
        return {**self._counting_options("bernoulli-nb"), "binarize": self.binarize or 0.0}

    def _threshold(self, reset: bool) -> float:
        def look_up() -> float:
            estimate = None if reset else self._fitted.estimate
            return float(
                (self._options(None) if estimate is None else estimate.options)["binarize"]
            )

        return look_up() if reset else self._fitted.derived(("threshold", self.binarize), look_up)

    def _takes_any_type(self, reset: bool) -> bool:
        return self.binarize is not None and super()._takes_any_type(reset)

    def _check_values(self, values: Any) -> None:
        if self.binarize is not None:
            return
        stored = values.data if scipy.sparse.issparse(values) else values
        if not ((stored == 0) | (stored == 1) | np.isnan(stored)).all():
            raise ValueError("binarize=None takes only 0 and 1; give a threshold")


class MultinomialNB(_Counting):
    """Word counts, with scikit-learn's parameters."""

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        prior_smoothing: float = 0.0,
        cross_calibrate: bool = False,
        backend: str = "auto",
        precision: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _options(self, classes: Array | None) -> Options:
        return self._counting_options("multinomial-nb")

    def predict_joint_log_proba(self, X: Any) -> Any:
        """As in scikit-learn, of the words in one order. `score_samples` counts all orders."""
        joint, origin = self._joint(X)
        counts = scipy.sparse.csr_array(self._checked(to_host(X), False), dtype=float, copy=True)
        counts.sum_duplicates()
        counts.data = np.nan_to_num(counts.data)
        orders = scipy.special.gammaln(counts.sum(1) + 1)
        counts.data = scipy.special.gammaln(counts.data + 1)
        return origin.give(joint - (orders - counts.sum(1))[:, None])


class ComplementNB(_Counting):
    """Word counts, scored by their rarity in the other classes, with scikit-learn's parameters.

    As there, priors play no part in the scores. It has no density, and cannot be sampled.
    """

    norm: bool

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        norm: bool = False,
        cross_calibrate: bool = False,
        backend: str = "auto",
        precision: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _options(self, classes: Array | None) -> Options:
        if (
            self.class_prior is not None
            and classes is not None
            and len(self.class_prior) != len(classes)
        ):
            raise refuse(self, "class_prior", f"give one for each of the {len(classes)} classes")
        without_priors = {"priors": None, "uniform_priors": False}
        return (
            self._counting_options("complement-nb")
            | without_priors
            | {"normalise_weights": bool(self.norm)}
        )

    @fitted_attribute
    def class_prior_(self, fitted: Fitted) -> Array:
        shares = self.class_count_ if self.fit_prior else np.ones(len(fitted.classes))
        shares = shares if self.class_prior is None else np.asarray(self.class_prior, float)
        return np.asarray(shares / shares.sum())

    @fitted_attribute
    def feature_all_(self, fitted: Fitted) -> Array:
        return np.asarray(self.feature_count_.sum(0))

    @fitted_attribute
    def feature_log_prob_(self, fitted: Fitted) -> Array:
        return fitted.by_class(complement_weights(fitted.model))

    def predict_joint_log_proba(self, X: Any) -> Any:
        """The scores, before they are normalised."""
        scores, origin = self._project(X, np.zeros(self.n_features_in_), self.feature_log_prob_)
        return origin.give(scores)

    @property
    def score_samples(self) -> Any:
        raise AttributeError("ComplementNB has no density; use MultinomialNB")


class CategoricalNB(_Discrete):
    """Categories numbered from 0, with scikit-learn's parameters. `MixedNB` takes text too."""

    min_categories: Any

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        min_categories: Any = None,
        prior_smoothing: float = 0.0,
        cross_calibrate: bool = False,
        backend: str = "auto",
        precision: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = True
        return tags

    def _options(self, classes: Array | None) -> Options:
        return self._counting_options("categorical-nb")

    def _takes_text(self, reset: bool) -> bool:
        # A model of the program's may have categories that are text.
        return not reset and (self._state().statistics is None or self._fitted.has_text_categories)

    def _complete(self, statistics: _core.Statistics) -> None:
        if self.__sklearn_is_fitted__() and self._fitted.has_text_categories:
            return
        least = np.asarray(0 if self.min_categories is None else self.min_categories)
        if least.dtype.kind not in "iu" or least.shape not in ((), (self.n_features_in_,)):
            raise refuse(self, "min_categories", "give an integer, or one for each feature")
        for j, count in enumerate(np.broadcast_to(least, self.n_features_in_).tolist()):
            names = statistics.categories(j)
            seen = [float(name) for name in names[:1] + names[-1:]] or [0]
            if seen[0] < 0:
                raise ValueError(f"Negative values in data: feature {j}; use MixedNB for those")
            if seen[-1] >= _MOST_CATEGORIES:
                raise ValueError(f"feature {j} has a category {seen[-1]:.0f}; use MixedNB for that")
            if (count := max(count, int(seen[-1]) + 1)) > len(names):
                statistics.add_categories(j, [str(i) for i in range(count)])

    @fitted_attribute
    def n_categories_(self, fitted: Fitted) -> Array:
        return np.array([len(names) for names in fitted.model.categories])

    @fitted_attribute
    def category_count_(self, fitted: Fitted) -> list[Array]:
        return self._counts(fitted)

    @fitted_attribute
    def feature_log_prob_(self, fitted: Fitted) -> list[Array]:
        return [_log(table) for table in self._by_feature(fitted, fitted.model.probabilities)]


class MixedNB(_WithGaussians):
    """Naive Bayes in which each column has a family of its own.

    Parameters
    ----------
    families : a dict from column names or numbers, or a list for all columns, of "gaussian",
        "bernoulli", "categorical" or "auto". By default text and pandas' categories are
        categorical, a column of only 0 and 1 is Bernoulli, and any other is Gaussian.
    alpha : added to each count of a discrete feature.
    binarize : a Bernoulli feature is 1 above this.
    The others are those of `GaussianNB`, for the Gaussian columns.
    """

    families: Any
    alpha: Any
    binarize: float

    def __init__(
        self,
        *,
        families: Any = None,
        alpha: Any = 1.0,
        binarize: float = 0.0,
        priors: Any = None,
        var_smoothing: float | None = None,
        pooling: Any = 0.0,
        shrinkage: Any = None,
        shrinkage_target: str = "identity",
        ridge: float = 0.0,
        prior_smoothing: float = 0.0,
        divisor: str = "mle",
        cross_calibrate: bool = False,
        backend: str = "auto",
        precision: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        return tags

    def _options(self, classes: Array | None) -> Options:
        return {
            "model": "naive-bayes",
            "binarize": self.binarize,
            **_alpha_options(np.asarray(to_host(self.alpha), float)),
            **self._shrinking_options(),
        }

    def _searched(self) -> list[str]:
        return []

    def _takes_text(self, reset: bool) -> bool:
        return True

    def _families(self, rows: _core.Rows) -> list[str]:
        families = ["auto"] * self.n_features_in_
        for j in rows.text_columns:
            families[j] = "categorical"
        given = self.families if self.families is not None else {}
        if not isinstance(given, dict) and len(given) != len(families):
            raise refuse(self, "families", f"give one for each of the {len(families)} columns")
        places = {
            key: j
            for keys in (range(len(families)), vars(self).get("feature_names_in_", ()))
            for j, key in enumerate(keys)
        }
        for key, family in given.items() if isinstance(given, dict) else enumerate(given):
            if key not in places:
                raise ValueError(f"families has the column {key!r}, which X lacks")
            if family != "auto":
                families[places[key]] = family
        return families

    @fitted_attribute
    def families_(self, fitted: Fitted) -> list[str]:
        return list(fitted.model.schema["families"])

    @fitted_attribute
    def categories_(self, fitted: Fitted) -> list[Array]:
        """For each column; empty unless it is categorical."""
        return [
            values_named(names) for names in fitted.model.categories or [[]] * self.n_features_in_
        ]
