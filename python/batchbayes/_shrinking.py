"""The regularisation of the Gaussian estimators, and its choice by cross-validation."""

import dataclasses
import json
from typing import Any

import numpy as np

from batchbayes import _core
from batchbayes._base import fitted_attribute, refuse
from batchbayes._fitted import Fitted, Options, Placement
from batchbayes._generative import Generative, fitted_with_statistics, keeps_statistics
from batchbayes._labels import Labels

_RULES = ("auto", "ledoit-wolf", "oas")


def _is_a_search(value: Any) -> bool:
    return value == "cv" if isinstance(value, str) else np.ndim(value) > 0


class Shrinking(Generative):
    """Each estimator has those of these parameters that apply to its model.

    pooling : from 0 to 1: toward the covariance of all classes.
    shrinkage : from 0 to 1, "ledoit-wolf", "oas" or "auto": then toward the target.
        For both, "cv" or a list of values has `fit` choose by cross-validation.
    cv : the folds of that, or "loo".
    shrinkage_target : "identity" (times the mean variance) or "diagonal".
    ridge : from 0 to 1: then toward the unit matrix.
    rank : if given, each covariance keeps this many principal axes.
    correlation : whether each covariance is then reduced to its correlations.
    distance_only : whether the nearest class is decided, whatever its determinant and frequency.
    priors : one a class, or "uniform"; by default the frequencies, each plus `prior_smoothing`.
    divisor : "mle" or "unbiased".
    unit_length : whether rows are scaled to length 1, in fitting and in scoring.
    marginalise : whether a row with NaN is scored on the features that it has.
    """

    shrinkage: Any
    priors: Any
    cv: int | str

    def _searched(self) -> list[str]:
        return [name for name in ("pooling", "shrinkage") if _is_a_search(vars(self).get(name))]

    def _shrinking_options(self) -> Options:
        if searched := self._searched():
            raise refuse(self, searched[0], "only fit can cross-validate; give a number here")
        if not isinstance(self.shrinkage, str):
            return {"priors": self.priors, "shrinkage": self.shrinkage or 0.0}
        if self.shrinkage not in _RULES:
            raise refuse(self, "shrinkage", "give 0 to 1, 'auto', 'ledoit-wolf', 'oas' or 'cv'")
        return {"priors": self.priors, "shrinkage_rule": self.shrinkage}

    def _fit_batch(
        self, batch: _core.Batch, labels: Labels, schema: Options, placement: Placement
    ) -> Fitted:
        if not (searched := self._searched()):
            return super()._fit_batch(batch, labels, schema, placement)
        if self.cv != "loo" and not (isinstance(self.cv, int | np.integer) and self.cv > 1):
            raise refuse(self, "cv", "give 2 or more folds, or 'loo'")
        fixed = object.__new__(type(self))
        fixed.__dict__.update(vars(self) | dict.fromkeys(searched, 0.0))
        options = fixed._ordered_options(labels.classes)
        options["keep_statistics"] = keeps_statistics(options)
        # An empty list stands for the usual grid.
        grid = [
            [options.get(name, 0.0)]
            if name not in searched
            else []
            if isinstance(given := getattr(self, name), str)
            else list(map(float, given))
            for name in ("pooling", "shrinkage")
        ]
        folds = 0 if self.cv == "loo" else int(self.cv)
        model, found = _core.tune(batch, schema, options, grid[0], grid[1], folds, placement)
        fitted = fitted_with_statistics(labels.classes_given(model.classes), model, schema)
        return dataclasses.replace(fitted, imported={"cv_results_": json.loads(found)["grid"]})

    @fitted_attribute
    def shrinkage_(self, fitted: Fitted) -> Any:
        """The shrinkage that was used; one a class where a rule chose for each."""
        chosen = fitted.model.chosen_shrinkage
        if len(chosen) > 1:
            return fitted.by_class(chosen)
        return float(chosen[0]) if len(chosen) else fitted.model.options["shrinkage"]

    @fitted_attribute
    def pooling_(self, fitted: Fitted) -> float:
        return 1.0 if fitted.model.is_linear else float(fitted.model.options["pooling"])

    @fitted_attribute
    def cv_results_(self, fitted: Fitted) -> list[Options]:
        """The errors and the log loss of each setting that `fit` has tried."""
        raise AttributeError("nothing was cross-validated; set shrinkage='cv'")
