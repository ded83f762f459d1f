"""What the models of the features share: they fit from statistics, and have densities."""

import threading
import warnings
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state

from batchbayes import _core
from batchbayes._arrays import Array, to_host
from batchbayes._base import NO_STATISTICS, Classifier
from batchbayes._fitted import Fitted, KeptBatch, Options, Pending, Placement, needs_preparation
from batchbayes._labels import Labels, name_of, names_of, values_named
from batchbayes._messages import DataWarning

# Threads gather their batches side by side, and take turns to add them. An estimator has to
# pickle, so the lock is not its own.
_ADDING = threading.RLock()


def needs_rows_again(options: Options) -> bool:
    return options.get("shrinkage_rule") in ("ledoit-wolf", "auto")


def keeps_statistics(options: Options) -> bool:
    """In a fit of several passes. They would have a feature for every category, however rare."""
    return not needs_rows_again(options) and options.get("min_category_rows", 1) <= 1


def fitted_with_statistics(classes: Array, model: _core.Model, schema: Options) -> Fitted:
    """Takes out of the model any statistics that it has kept."""
    statistics = model.statistics
    # The model has settled the families that further rows may yet change.
    if statistics is not None and model.options["model"] == "naive-bayes":
        schema = schema | {"families": statistics.schema["families"]}
    return Fitted(classes, model.with_statistics(None), statistics, schema)


class Generative(Classifier):
    def _complete(self, statistics: _core.Statistics) -> None:
        """A last look at the statistics of all rows."""

    def _fit_statistics(
        self,
        statistics: _core.Statistics,
        classes: Array,
        schema: Options,
        ask: Any,
        placement: Placement,
    ) -> Fitted:
        options = self._ordered_options(classes)
        self._complete(statistics)
        keep = statistics.can_be_kept and not needs_rows_again(options)
        return Fitted(
            classes,
            statistics.fit(not keep, ask, options, placement),
            statistics if keep else None,
            schema,
        )

    def _fit_batch(
        self, batch: _core.Batch, labels: Labels, schema: Options, placement: Placement
    ) -> Fitted:
        options = self._ordered_options(labels.classes)
        if options["calibrate"] or needs_preparation(schema, options):
            options["keep_statistics"] = keeps_statistics(options)
            model = _core.fit(batch, schema, options, placement)
            return fitted_with_statistics(labels.classes_given(model.classes), model, schema)
        statistics = _core.gather(batch, schema, options, placement)
        classes = labels.classes_given(statistics.classes)
        return self._fit_statistics(
            statistics,
            classes,
            schema,
            lambda query: _core.answer(query, batch, placement),
            placement,
        )

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Adds rows, with the same result as one `fit` of all. Any batch may bring new classes.

        The model is estimated when it is first used, so a batch need not determine one. Threads
        may add batches at once.
        """
        with _ADDING:
            before = self._fitted if self.__sklearn_is_fitted__() else None
            rows, origin = self._read(X, reset=before is None)
        options = self._ordered_options(None)
        if before and (
            before.statistics is None or needs_rows_again(options) != bool(before.batches)
        ):
            raise ValueError(NO_STATISTICS)
        if options["calibrate"]:
            raise ValueError("cross_calibrate needs all rows at once; use fit, or calibrate later")
        if before and not isinstance(before.estimate, Pending) and before.estimate.calibration:
            warnings.warn("further rows outdate the calibration; calibrate again", DataWarning, 2)
        labels = Labels.of(y, more_classes=classes, device=origin.device)
        weights = self._weights(sample_weight, rows.shape[0])
        placement = self._placement(origin)
        schema = before.schema if before and before.schema else self._schema(rows, y, labels)
        statistics = _core.gather(
            _core.Batch(rows, labels.codes, labels.names(), weights), schema, options, placement
        )
        known = labels.classes_given(statistics.classes)
        batches = []
        if needs_rows_again(options) and needs_preparation(schema, options):
            raise ValueError(
                "this shrinkage reads prepared rows again, which partial_fit cannot; "
                "use fit, or shrinkage='oas'"
            )
        if needs_rows_again(options):
            copied = Labels(to_host(labels.codes).copy(), labels.classes, labels.dtype)
            batches = [
                KeptBatch(
                    self._checked(to_host(X), False).copy(),
                    copied,
                    None if weights is None else weights.copy(),
                )
            ]
        with _ADDING:
            before = self._fitted if self.__sklearn_is_fitted__() else None
            if before and before.statistics:
                statistics = before.statistics.merged([statistics])
                known = merged_classes([before.classes, known], statistics)
                batches = [*before.batches, *batches]
            self._complete(statistics)
            pending = Pending(self._ordered_options(known), placement)
            self._fitted = Fitted(known, pending, statistics, schema, batches)
        return self

    def score_samples(self, X: Any) -> Any:
        """log p(x), with all constants."""
        (density,), origin = self._scores(X, "log_density")
        return origin.give(density)

    def _joint(self, X: Any) -> tuple[Array, Any]:
        (log_proba, density), origin = self._scores(X, "log_proba", "log_density")
        return self._fitted.by_class(to_host(log_proba), 1) + to_host(density)[:, None], origin

    def mahalanobis(self, X: Any, relative: bool = False) -> Any:
        """The distance, not squared, to the nearest class, over the Gaussian features.

        With `relative`: its square, less that of the distance to one Gaussian over all classes.
        """
        (distance,), origin = self._scores(X, "relative_mahalanobis" if relative else "mahalanobis")
        return origin.give(distance)

    def distances(self, X: Any) -> Any:
        """Rows x `classes_`: the Mahalanobis distance, not squared, over the Gaussian features."""
        return self._class_scores(X, "distances")

    def sample(
        self, n_samples: int = 1, random_state: Any = None, label: Any = None
    ) -> tuple[Array, Array]:
        """Rows drawn from the model, and their classes. With `label`, all are of that class.

        An integer `random_state` gives the rows that the program does for that seed.
        """
        fitted = self._state()
        is_seed = isinstance(random_state, int | np.integer)
        seed = int(random_state if is_seed else check_random_state(random_state).randint(2**63))
        if not 0 <= seed < 2**64:
            raise ValueError(f"random_state is {seed}; give a seed from 0 to 2**64 - 1")
        only = None if label is None else name_of(label)
        if only is not None and _core.find_classes(fitted.model.classes, [only]) == [None]:
            raise ValueError(f"there is no class {label!r}; choose one of classes_")
        values, indices = _core.sample(fitted.model, n_samples, seed, only, self._placement())
        columns = {
            j: values_named(names)[values[:, j].astype(np.intp)]
            for j, names in enumerate(fitted.model.categories)
            if names
        }
        if any(column.dtype == object for column in columns.values()):
            values = values.astype(object)
        for j, column in columns.items():
            values[:, j] = column
        return values, fitted.labels(indices)


def merged_classes(parts: list[Array], statistics: _core.Statistics) -> Array:
    """The one dictionary of labels behind merged statistics."""
    is_text = {part.dtype.kind in "OSU" for part in parts}
    classes = np.unique(np.concatenate(parts)) if len(is_text) == 1 else None
    if classes is None or sorted(names_of(classes)) != sorted(statistics.classes):
        raise ValueError("the labels differ in type from batch to batch; give all in one type")
    return classes
