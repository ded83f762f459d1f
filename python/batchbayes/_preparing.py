"""The parameters by which QDA, LDA and logistic regression prepare their columns."""

import numbers
from typing import Any

import numpy as np

from batchbayes import _core
from batchbayes._arrays import HOST, Array, Origin, to_host
from batchbayes._base import Classifier, fitted_attribute, refuse
from batchbayes._fitted import Fitted, Options


class Preparing(Classifier):
    """Columns of text are categories, one-hot, unless all their values read as numbers.

    categorical : further such columns, by name or index.
    min_category_rows : categories of fewer rows are taken as one.
    impute : "mean" fills in missing numbers and marks them; a missing category is a category.
    log1p : the columns to take log(1 + x) of, by name or index.
    standardise : whether the columns of numbers get a deviation of 1.
    """

    categorical: Any
    min_category_rows: int
    impute: str | None
    log1p: Any
    standardise: bool

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.impute is not None
        return tags

    def _column_names(self) -> list[str]:
        numbered = [f"x{j + 1}" for j in range(vars(self).get("n_features_in_", 0))]
        return list(vars(self).get("feature_names_in_", numbered))

    def _named(self, parameter: str) -> list[str]:
        given = getattr(self, parameter)
        columns: list[Any] = [given] if isinstance(given, str | numbers.Integral) else list(given)
        names = self._column_names()
        if all(isinstance(one, bool | np.bool_) for one in columns) and len(columns) == len(names):
            columns = np.flatnonzero(columns).tolist()
        try:
            return [one if isinstance(one, str) else names[one] for one in columns]
        except (IndexError, TypeError):
            raise refuse(self, parameter, "give columns of X, by name or by index") from None

    def _preparation_options(self) -> Options:
        """Only those that are set."""
        options: Options = {
            name: self._named(name)
            for name in ("categorical", "log1p")
            if getattr(self, name) is not None
        }
        options |= {"impute": self.impute, "standardise": bool(self.standardise)}
        if self.min_category_rows != 1:
            options["min_category_rows"] = self.min_category_rows
        return {name: value for name, value in options.items() if value}

    def _asks_to_prepare(self) -> bool:
        return bool(self.standardise) or any(
            one is not None for one in (self.categorical, self.impute, self.log1p)
        )

    def _categorical_columns(self, reset: bool) -> dict[int, list[str]]:
        named = [] if self.categorical is None else self._named("categorical")
        own: dict[int, list[str]] = {
            j: [] for j, name in enumerate(self._column_names()) if name in named
        }
        return own if reset else own | super()._categorical_columns(reset)

    def _read(
        self, X: Any, *, reset: bool = False, least_rows: int = 1
    ) -> tuple[_core.Rows, Origin]:
        if reset and self._asks_to_prepare():
            return self._read_columns(to_host(X), reset, least_rows), HOST
        try:
            return super()._read(X, reset=reset, least_rows=least_rows)
        except (TypeError, ValueError) as refusal:
            if not reset:
                raise
            # Only what is no table of numbers is looked at for text.
            try:
                rows = self._read_columns(X, reset, least_rows)
            except (TypeError, ValueError):
                raise refusal from None
            if not rows.text_columns:
                raise
            return rows, HOST

    def _families(self, rows: _core.Rows) -> list[str]:
        text = set(rows.text_columns)
        width = rows.shape[1] if text else 0
        return ["categorical" if j in text else "gaussian" for j in range(width)]

    @fitted_attribute
    def prepared_features_(self, fitted: Fitted) -> Array:
        """The names of the features that `coef_`, `means_` and the like are of."""
        return np.array(fitted.model.features, dtype=object)
