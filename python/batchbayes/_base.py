"""What all estimators share."""

import dataclasses
import functools
import inspect
import numbers
import os
import warnings
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from batchbayes import _arrays, _columns, _core, _note, _tables
from batchbayes._arrays import HOST, Array, Origin, to_host
from batchbayes._decisions import Decisions
from batchbayes._fitted import Fitted, Options, Placement, read_only
from batchbayes._labels import Labels, model_order
from batchbayes._messages import DataWarning

_LIKELIEST = Decisions()
NO_STATISTICS = (
    "this model has not kept the statistics that further rows would be added to. A file needs "
    "save(path, statistics=True); 'auto' and 'ledoit-wolf' need the rows themselves, so give all "
    "batches to partial_fit of a new estimator, as for min_category_rows; logistic regression and "
    "models that are imported or of a covariance_estimator have none"
)
_REAL_TYPES = (np.dtype(np.float64), np.dtype(np.float32))
# Parameters that are the library's options of the same name, in whichever estimator has them.
PLAIN_OPTIONS = (
    *("pooling", "shrinkage_target", "ridge", "rank", "components", "divisor", "unit_length"),
    *("prior_smoothing", "centroid_shrinkage", "correlation", "distance_only", "var_smoothing"),
)


def _is_fitted_name(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


@functools.cache
def defaults_of(kind: type) -> dict[str, Any]:
    return {name: one.default for name, one in inspect.signature(kind).parameters.items()}


@functools.cache
def _parameters_of(kind: type) -> str:
    return " ".join(defaults_of(kind))


def fitted_attribute(derive: Callable[[Any, Fitted], Any]) -> Any:
    """Derived on first use, so that a fit does not pay for a matrix that nobody asks for."""

    @functools.wraps(derive)
    def get(self: "Classifier") -> Any:
        fitted = self._state()
        value = fitted.imported.get(derive.__name__)
        if value is None:
            value = fitted.derived(derive.__name__, lambda: read_only(derive(self, fitted)))
        return list(value) if isinstance(value, list) else value

    return property(get)


def refuse(estimator: "Classifier", parameter: str, cure: str) -> ValueError:
    value = getattr(estimator, parameter)
    return ValueError(f"{type(estimator).__name__} does not support {parameter}={value!r}; {cure}")


def prepared(
    preparation: str, rows: _core.Rows, weights: Array | None, placement: Placement
) -> Any:
    """The features, as an array or a CSR matrix."""
    features = _core.prepare(preparation, rows, weights, placement)
    if not isinstance(features, tuple):
        return features
    return scipy.sparse.csr_array(features[:3], shape=(rows.shape[0], features[3]))


class Classifier(ClassifierMixin, BaseEstimator):
    """Beside scikit-learn's parameters, each estimator has these.

    backend : "auto", "cpu", "cuda", "cuda:N" or "reference". "cuda-fma", "cuda-tensor",
        "cuda-library" and "cuda-pruned" stand for "cuda" with those kernels.
    precision : "auto", "f64", "f32" or "tf32"; of scoring.
    n_jobs : the most threads to use; None or -1 for every core that the process may use.
    cross_calibrate : whether `fit` also calibrates the posteriors, by cross-validation.
    """

    cross_calibrate: bool
    backend: str
    precision: str
    n_jobs: int | None
    n_features_in_: int
    _fitted: Fitted

    _skips_missing: ClassVar[bool] = False
    _least_rows: ClassVar[int] = 2
    # The options that have a value for each class.
    _by_class: ClassVar[tuple[str, ...]] = ("priors", "class_weights")

    def _keep_parameters(self, arguments: dict[str, Any]) -> None:
        """`arguments` are the `locals()` of `__init__`."""
        self.__dict__.update((name, value) for name, value in arguments.items() if name != "self")

    def __setstate__(self, state: dict[str, Any]) -> None:
        # An older pickle lacks the parameters that came later.
        own = next(kind for kind in type(self).__mro__ if kind.__module__.startswith("batchbayes."))
        super().__setstate__(defaults_of(own) | state)

    def _options(self, classes: Array | None) -> Options:
        """The library's options. `classes` is known only if `_needs_classes`."""
        raise NotImplementedError

    def _needs_classes(self) -> bool:
        return False

    def _takes_text(self, reset: bool) -> bool:
        return False

    def _threshold(self, reset: bool) -> float:
        """What every value is compared with, if it is."""
        return 0.0

    def _families(self, rows: _core.Rows) -> list[str]:
        return []

    def _marginalises(self) -> bool:
        return bool(vars(self).get("marginalise"))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self._skips_missing
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted" in vars(self)

    def __dir__(self) -> Any:
        # scikit-learn's own tries every attribute, which would derive matrices that nobody wants.
        is_fitted = self.__sklearn_is_fitted__()
        return [name for name in object.__dir__(self) if is_fitted or not _is_fitted_name(name)]

    def _get_fitted_attr_html(self, *arguments: Any, **keywords: Any) -> Any:
        """For the same reason, a notebook is shown only what is at hand."""
        shown = BaseEstimator()
        shown.__dict__ = {
            name: value for name, value in vars(self).items() if _is_fitted_name(name)
        }
        if self.__sklearn_is_fitted__():
            shown.classes_ = self.classes_
        return shown._get_fitted_attr_html(*arguments, **keywords)

    def _state(self) -> Fitted:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} instance is not fitted yet; call fit")
        return self._fitted

    @property
    def classes_(self) -> Array:
        return self._state().classes

    def _placement(self, origin: Origin = HOST) -> Placement:
        backend, _, number = str(self.backend).partition(":")
        if (number or "-" in backend) and not (
            backend in ("cuda", "cuda-fma", "cuda-tensor", "cuda-library", "cuda-pruned")
            and (number or "0").isdecimal()
        ):
            raise refuse(
                self,
                "backend",
                "give auto, cpu, cuda, cuda:N, cuda-fma, cuda-tensor, cuda-library, cuda-pruned "
                "or reference",
            )
        jobs = -1 if self.n_jobs is None else self.n_jobs
        if not isinstance(jobs, numbers.Integral) or jobs == 0:
            raise refuse(self, "n_jobs", "give a number of threads, or -1 for every core")
        threads = 0 if jobs == -1 else int(jobs)
        if threads < 0:
            threads = max(1, _core.default_threads() + 1 + threads)
        device = int(number or 0) if origin.device is None else origin.device
        return backend, str(self.precision), threads, device, _parameters_of(type(self))

    def _checked(self, X: Any, reset: bool, least_rows: int = 1) -> Any:
        """A float array or a CSR matrix. The library itself finds values that are not finite."""
        is_plain = type(X) is np.ndarray and X.ndim == 2 and X.dtype in _REAL_TYPES and X.size > 0
        if is_plain and len(X) >= least_rows and "feature_names_in_" not in vars(self):
            if reset:
                self.n_features_in_ = X.shape[1]
            if X.shape[1] == self.n_features_in_:
                return X
        return validate_data(
            self,
            X,
            reset=reset,
            accept_sparse="csr",
            dtype=list(_REAL_TYPES),
            ensure_all_finite=False,
            ensure_min_samples=least_rows,
        )

    def _check_names(self, X: Any, names: list[str], reset: bool) -> None:
        """Of the features that the library found in a frame, where a list counts as several."""
        if reset:
            self.feature_names_in_ = read_only(np.array(names, dtype=object))
            self.n_features_in_ = len(names)
        elif names != list(vars(self).get("feature_names_in_", ())):
            validate_data(self, X, reset=False, skip_check_array=True)
            if "feature_names_in_" in vars(self):
                raise ValueError(
                    "X has other columns than the fit had; give those in their order, or use "
                    "batchbayes.predict, which finds them by name"
                )

    def _host_rows(self, X: Any, reset: bool, least_rows: int) -> _core.Rows:
        takes_text, threshold = self._takes_text(reset), self._threshold(reset)
        if (frame := _tables.read_frame(X, takes_text, threshold)) is not None:
            values, names, categories = frame
            self._check_names(X, names, reset)
            if len(values) < least_rows:
                check_array(
                    values, ensure_min_samples=least_rows, ensure_all_finite=False, estimator=self
                )
            return self._rows_of(values, categories, reset)
        columns = _columns.columns_of(X) if takes_text else None
        if columns and len(columns[0]) >= least_rows:
            validate_data(self, X, reset=reset, skip_check_array=True)
            return self._rows_of(*_columns.encode(columns), reset)
        values = self._checked(X, reset, least_rows)
        if threshold and getattr(X, "dtype", None) == np.float16:
            # The half nearest to the threshold must not rise above it by being widened.
            values = np.where(values == np.float16(threshold), threshold, values)
        return self._rows_of(values, [], reset)

    def _rows_of(self, values: Any, categories: list[list[str] | None], reset: bool) -> _core.Rows:
        if not reset and (markers := self._fitted.missing):
            values = _columns.with_gaps(values, categories, markers)
        self._check_values(values)
        return _arrays.host_rows(values, categories)

    def _categorical_columns(self, reset: bool) -> dict[int, list[str]]:
        """Those whose text is never taken for numbers, with the categories that the model knows."""
        return self._fitted.derived("categories", self._fitted.categories)

    def _read_columns(self, X: Any, reset: bool, least_rows: int) -> _core.Rows:
        """For a model that prepares them. Of a frame, it takes those that it was fitted to."""
        X = X if reset else _columns.only(X, vars(self).get("feature_names_in_"))
        if (frame := _tables.read_frame(X, True, 0.0)) is not None:
            values, names, categories = frame
            self._check_names(X, names, reset)
        elif columns := _columns.columns_of(X):
            validate_data(self, X, reset=reset, skip_check_array=True)
            values, categories = _columns.encode(columns)
        else:
            return self._rows_of(self._checked(X, reset, least_rows), [], reset)
        check_array(values, ensure_min_samples=least_rows, ensure_all_finite=False, estimator=self)
        values = values.astype(np.float64, copy=False)
        if not reset and (markers := self._fitted.missing):
            values = _columns.with_gaps(values, categories, markers)
        _columns.settle_text(values, categories, self._categorical_columns(reset))
        return _arrays.host_rows(values, categories)

    def _check_values(self, values: Any) -> None:
        """Of a float array or a CSR matrix."""

    def _takes_any_type(self, reset: bool) -> bool:
        """Whether rows go to the library as they are, with no look at their values here."""
        return reset or not self._fitted.missing

    def _read(
        self, X: Any, *, reset: bool = False, least_rows: int = 1
    ) -> tuple[_core.Rows, Origin]:
        origin = Origin.of(X) if _arrays.is_foreign(X) else HOST
        if not reset and self._fitted.prepares_columns:
            return self._read_columns(to_host(X), reset, least_rows), origin
        if origin.device is not None:
            rows = _arrays.device_rows(X)
        elif (
            self._takes_any_type(reset)
            and (values := _arrays.in_place_on_host(X)) is not None
            and len(values) >= least_rows
        ):
            rows = _core.Rows(values, [])
        else:
            return self._host_rows(to_host(X), reset, least_rows), origin
        validate_data(self, np.empty((0, rows.shape[1])), reset=reset, skip_check_array=True)
        return rows, origin

    def _schema(self, rows: _core.Rows, y: Any, labels: Labels) -> Options:
        names = vars(self).get("feature_names_in_")
        label = getattr(y, "name", None)
        return {
            "features": None if names is None else [str(name) for name in names],
            "width": self.n_features_in_,
            "label": label if isinstance(label, str) else "",
            "families": self._families(rows),
            "text_labels": labels.are_text,
        }

    def _ordered_options(self, classes: Array | None) -> Options:
        plain = {name: vars(self).get(name) for name in PLAIN_OPTIONS}
        options = {name: value for name, value in plain.items() if value is not None}
        options |= {"calibrate": bool(self.cross_calibrate), **self._options(classes)}
        for name in self._by_class:
            if isinstance(options.get(name), str) or (given := options.pop(name, None)) is None:
                continue
            order = None if classes is None else model_order(classes)
            values = np.asarray(to_host(given), float).ravel()
            options[name] = (
                values[order] if order is not None and len(order) == len(values) else values
            ).tolist()
        return options

    @staticmethod
    def _weights(sample_weight: Any, rows: int) -> Array | None:
        if sample_weight is None:
            return None
        if isinstance(sample_weight, numbers.Real):
            sample_weight = np.full(rows, float(sample_weight))
        weights: Array = check_array(
            to_host(sample_weight),
            ensure_2d=False,
            dtype=np.float64,
            order="C",
            input_name="sample_weight",
        )
        if weights.shape != (rows,):
            raise ValueError(f"sample_weight has the shape {weights.shape}; give ({rows},)")
        return weights

    def _fit_batch(
        self, batch: _core.Batch, labels: Labels, schema: Options, placement: Placement
    ) -> Fitted:
        """All passes are the library's."""
        model = _core.fit(batch, schema, self._ordered_options(labels.classes), placement)
        return Fitted(labels.classes_given(model.classes), model)

    def _fit_statistics(
        self,
        statistics: _core.Statistics,
        classes: Array,
        schema: Options,
        ask: Any,
        placement: Placement,
    ) -> Fitted:
        """`ask` answers queries about the rows that the statistics are of."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A weight of 3 equals three copies of the row."""
        before = self.__dict__.pop("_fitted", None)
        if before and (lost := before.imported.get("_options_without_parameters")):
            warnings.warn(
                f"the model was fitted with {', '.join(lost)}, which {type(self).__name__} has no "
                "parameter for, so this fit goes without; batchbayes.fit has every option",
                DataWarning,
                stacklevel=2,
            )
        rows, origin = self._read(X, reset=True, least_rows=self._least_rows)
        labels = Labels.of(y, listed=self._needs_classes(), device=origin.device)
        read_only(vars(self).get("feature_names_in_"))
        weights = self._weights(sample_weight, rows.shape[0])
        if weights is not None and not weights.any():
            raise ValueError("every sample_weight is zero; give some row a positive weight")
        batch = _core.Batch(rows, labels.codes, labels.names(), weights)
        self._fitted = self._fit_batch(
            batch, labels, self._schema(rows, y, labels), self._placement(origin)
        )
        return self

    def calibrate(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fits a temperature, or for two classes a sigmoid, to rows that the fit has not seen.

        Posteriors and decisions then follow it, and `predict_set` works. Parameters, densities and
        the `decision_function` of a linear model stay as they were.
        """
        fitted = self._state()
        rows, origin = self._read(X)
        labels = Labels.of(y)
        weights = self._weights(sample_weight, rows.shape[0])
        batch = _core.Batch(rows, labels.codes, labels.names(), weights)
        model = _core.calibrate(fitted.model, batch, self._placement(origin))
        self._fitted = dataclasses.replace(fitted, estimate=model)
        return self

    def _scores(
        self,
        X: Any,
        *wanted: str,
        top_k: int = 0,
        decisions: Decisions = _LIKELIEST,
        coverage: float = 0.0,
    ) -> tuple[list[Any], Origin]:
        fitted = self._state()
        rows, origin = self._read(X)
        if origin.device is not None and (
            self._marginalises()
            or {"relative_mahalanobis", "distances", "sets"} & set(wanted)
            or self._fitted.missing
            or decisions.actions
            or decisions.threshold is not None
        ):
            values = to_host(X)
            rows, _ = self._read(values.astype(np.float32) if values.itemsize == 2 else values)

        # As in scikit-learn, float16 in host memory is by default scored in float64.
        precision = "f64" if rows.is_host_float16 and self.precision == "auto" else self.precision

        def make() -> _core.Scorer:
            backend, _, threads, device, parameters = self._placement(origin)
            return decisions.scorer(fitted, (backend, str(precision), threads, device, parameters))

        # Each scorer holds a copy of the model, so those for other decisions are not kept.
        settings = (self.backend, precision, self.n_jobs, origin.device)
        scorer = fitted.derived(settings, make) if decisions is _LIKELIEST else make()
        kind: type = type(self)
        return scorer.score(
            rows, wanted, top_k, self._marginalises(), _parameters_of(kind), coverage
        ), origin

    def _class_scores(self, X: Any, name: str) -> Any:
        (scores,), origin = self._scores(X, name)
        if name == "log_proba" and origin.device is None and scores.dtype == np.float32:
            # scikit-learn expects the logarithm to be 0 wherever the posterior rounds to 1.
            scores[scores > -(2.0**-24)] = 0
        return origin.give(
            scores if self._fitted.order is None else self._fitted.by_class(to_host(scores), 1)
        )

    def predict(
        self, X: Any, loss: Any = None, *, threshold: float | None = None, priors: Any = None
    ) -> Any:
        """The likeliest class, or with `loss` the decision of least risk.

        `loss` has a row for each true class and a column for each decision: in the order of
        `classes_`, or by name in a data frame, which may have further columns such as "review".
        `threshold` is the posterior from which the second of two classes is decided. `priors` stand
        in for the model's.
        """
        fitted = self._state()
        is_plain = loss is None and threshold is None and priors is None
        decisions = _LIKELIEST if is_plain else Decisions.of(fitted, loss, threshold, priors)
        (indices,), origin = self._scores(X, "labels", decisions=decisions)
        if not decisions.actions:
            return fitted.labels(indices, origin)
        classes = fitted.labels(np.arange(len(fitted.classes), dtype=np.int32))
        return np.array([*classes.tolist(), *decisions.actions], dtype=object)[indices]

    def predict_set(self, X: Any, coverage: float) -> Any:
        """Rows x `classes_`: True for the classes in each row's set. It needs `calibrate`.

        The sets hold the true class at the rate `coverage`, for rows like those of the calibration.
        """
        (members,), origin = self._scores(X, "sets", coverage=coverage)
        return origin.give(self._fitted.by_class(members, 1).astype(bool))

    def predict_proba(self, X: Any) -> Any:
        return self._class_scores(X, "proba")

    def predict_log_proba(self, X: Any) -> Any:
        """Never clipped, however small the posterior."""
        return self._class_scores(X, "log_proba")

    def predict_top_k(self, X: Any, k: int | None = None) -> tuple[Any, Any]:
        """The k likeliest classes of each row, by default up to 5, and their posteriors."""
        k = min(5, len(self.classes_)) if k is None else k
        if k < 1:
            raise ValueError(f"k is {k}; give 1 or more")
        (indices, proba), origin = self._scores(X, "top_classes", "top_proba", top_k=k)
        return self._fitted.labels(indices, origin), origin.give(proba)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy."""

        return float(
            accuracy_score(
                to_host(y), to_host(self.predict(X)), sample_weight=to_host(sample_weight)
            )
        )

    def _project(self, X: Any, centre: Array, directions: Array) -> tuple[Array, Origin]:
        fitted = self._state()
        unit_length = fitted.model.options["unit_length"]
        if fitted.prepares_columns:
            rows, origin = self._read(X)
            features = prepared(fitted.model.preparation, rows, None, self._placement())
            if scipy.sparse.issparse(features):
                return features @ directions.T - directions @ centre, origin
            return (features - centre) @ directions.T, origin
        if scipy.sparse.issparse(X) and not unit_length and not self._fitted.missing:
            entries = self._checked(X, reset=False)
            # Otherwise the library says which value it is.
            if np.isfinite(entries.data).all():
                return entries @ directions.T - directions @ centre, HOST
        rows, origin = self._read(X)
        return _core.project(
            rows, centre, np.ascontiguousarray(directions), unit_length, self._placement(origin)
        ), origin

    def save(self, path: str | os.PathLike[str], statistics: bool = False) -> None:
        """Writes the model file that the program reads too.

        With `statistics` it can take further rows, by `partial_fit` or `batchbayes fit`.
        """
        fitted = self._state()
        model = fitted.model.with_note(_note.describe(self, fitted))
        if statistics:
            if fitted.statistics is None:
                raise ValueError(NO_STATISTICS)
            model = model.with_statistics(fitted.statistics)
            if rows := fitted.statistics.readable_rows:
                warnings.warn(
                    f"{os.fspath(path)} holds {rows} of the training rows as they are, so share it "
                    "only as you would those",
                    DataWarning,
                    stacklevel=2,
                )
        model.save(_tables.path_of(path))

    def to_onnx(self, path: str | os.PathLike[str] | None = None, dtype: Any = np.float32) -> Any:
        """An ONNX model from `X`, of this type, to `label` and `probabilities`.

        A model with columns of text takes one input for each column instead, under its name.
        """
        from batchbayes._onnx import export

        exported = export(self._state(), np.dtype(dtype))
        if path is not None:
            _core.write_file(_tables.path_of(path), exported.SerializeToString())
        return exported

    # skl2onnx looks for these three.
    def onnx_parser(self) -> None:
        from batchbayes._skl2onnx import register

        register(type(self))

    def onnx_shape_calculator(self) -> Any:
        from batchbayes._skl2onnx import set_shapes

        return set_shapes

    def onnx_converter(self) -> Any:
        from batchbayes._skl2onnx import convert

        return convert


class Linear(Classifier):
    """One whose class scores are w.x + b."""

    @fitted_attribute
    def _linear(self, fitted: Fitted) -> tuple[Array, Array]:
        return fitted.linear()

    @property
    def coef_(self) -> Any:
        return self._linear[0]

    @property
    def intercept_(self) -> Any:
        return self._linear[1]

    def decision_function(self, X: Any) -> Any:
        coefficients, intercept = self._linear
        # Centring keeps the digits of data that lies far from the origin.
        model = self._state().model
        centre = model.class_weights @ model.means / model.class_weights.sum()
        scores, origin = self._project(X, centre, coefficients)
        scores += intercept + coefficients @ centre
        return origin.give(scores[:, 0] if len(self.classes_) == 2 else scores)
