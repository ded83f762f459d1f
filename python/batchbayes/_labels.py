"""The library knows classes and categories by name. This is the way there and back."""

import datetime
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from batchbayes import _core
from batchbayes._arrays import Array, encoded_on_device, to_host


def name_of(value: Any) -> str:
    """A whole number has one name whatever its type, as in the program."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return value.decode() if isinstance(value, bytes) else str(value)


def names_of(values: Any) -> list[str]:
    return [name_of(value) for value in values]


def values_named(names: list[str], is_text: bool = False) -> Array:
    """Numbers or booleans if the names all spell those, and otherwise text."""
    kind = "object" if is_text else _core.type_of_values(names)
    if kind == "object":
        return np.array(names, dtype=object)
    keys = [_core.value_key(name) for name in names]
    return np.array([key == "True" for key in keys] if kind == "bool" else keys, object).astype(
        kind
    )


def model_order(classes: Array, known: list[str] | None = None) -> Array | None:
    """Each of the library's classes as an index into these, or None if that is their order too.

    They differ for text that looks like numbers, which the library sorts as numbers. `known` are
    the names in a model, which a table may have spelled otherwise.
    """
    names = names_of(classes)
    order = _core.class_order(names) if known is None else _core.find_classes(names, known)
    return None if order == list(range(len(order))) else np.array(order, dtype=np.intp)


def as_array(y: Any) -> Array:
    """Labels of any library's own types, in the NumPy type that holds their values."""
    if type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "iu":
        return y
    dtype = getattr(y, "dtype", None)
    if (
        hasattr(y, "isna")
        and y.ndim == 1
        and not isinstance(dtype, np.dtype)
        and not y.isna().any()
    ):
        y = np.asarray(y, getattr(dtype, "numpy_dtype", None) if dtype.kind in "biuf" else None)  # type: ignore[union-attr]
    labels: Array = column_or_1d(to_host(y), warn=True)
    return labels


def _are_all(labels: Array, kind: type) -> bool:
    # NaT is a date too, and the one that differs from itself.
    return all(isinstance(label, kind) and label == label for label in labels)


@dataclass(frozen=True)
class Labels:
    codes: Any
    # None if the codes are the labels themselves, which saves sorting them.
    classes: Array | None
    dtype: Any

    @classmethod
    def of(
        cls, y: Any, *, listed: bool = False, more_classes: Any = None, device: int | None = None
    ) -> "Labels":
        """Labels that are on `device` may have their codes there."""
        if y is None:
            raise ValueError("a classifier requires y to be passed, but the target y is None")
        if more_classes is None and (encoded := encoded_on_device(y, device)):
            return cls(*encoded, encoded[1].dtype)
        y = as_array(y)
        if y.dtype.kind in "iu" and y.dtype != np.uint64 and not listed and more_classes is None:
            return cls(
                np.ascontiguousarray(y, np.int32 if y.dtype == np.int32 else np.int64),
                None,
                y.dtype,
            )
        if y.dtype.kind != "O":
            check_classification_targets(y)
        elif not (_are_all(y, str) or _are_all(y, bool) or _are_all(y, datetime.date)):
            raise ValueError(
                "Unknown label type: y has objects other than text, or missing ones; give text, "
                "or an array of numbers"
            )
        classes, codes = np.unique(y, return_inverse=True)
        if more_classes is not None:
            seen, classes = classes, np.union1d(classes, np.asarray(to_host(more_classes)))
            codes = np.searchsorted(classes, seen)[codes]
        return cls(codes.astype(np.int32), classes, classes.dtype)

    @property
    def are_text(self) -> bool:
        return self.classes is not None and isinstance(self.classes[0], str | bytes)

    def names(self) -> list[str] | None:
        return None if self.classes is None else names_of(self.classes)

    def classes_given(self, names: list[str]) -> Array:
        """`names` are those that the library found in these labels."""
        return (
            np.array([int(name) for name in names], self.dtype)
            if self.classes is None
            else self.classes
        )
