"""Takes rows in without copying them, and hands results back as the caller's kind of array."""

import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from batchbayes import _core

Array = NDArray[Any]

# DLPack's numbers.
_CUDA_DEVICES = (2, 13)
_LEGACY_DEFAULT_STREAM = 1


def is_foreign(values: Any) -> bool:
    """Whether it is an array of PyTorch, CuPy, JAX or the like."""
    return hasattr(values, "__dlpack_device__") and not isinstance(values, np.ndarray)


def _exportable(values: Any) -> Any:
    if str(getattr(values, "dtype", "")).endswith("bfloat16"):  # NumPy lacks it.
        values = values.float() if hasattr(values, "float") else values.astype("float32")
    return values.detach() if getattr(values, "requires_grad", False) else values


def _on_its_device(values: Any) -> Any:
    """PyTorch and CuPy look at the current device's stream, whichever device the array is on."""
    if hasattr(values, "is_cuda"):
        return sys.modules["torch"].cuda.device_of(values)
    device = getattr(values, "device", None)
    return device if isinstance(device, AbstractContextManager) else nullcontext()


def _capsule(values: Any) -> object:
    # The producer makes the stream that we name wait for its own work on the array.
    with _on_its_device(values):
        return _exportable(values).__dlpack__(stream=_LEGACY_DEFAULT_STREAM)


def cuda_device(values: Any) -> int | None:
    kind, number = values.__dlpack_device__()
    return int(number) if kind in _CUDA_DEVICES else None


def to_host(values: Any) -> Any:
    """Anything but a foreign array is left as it is."""
    if not is_foreign(values):
        return values
    if cuda_device(values) is not None:
        return _core.to_host(_capsule(values))
    return np.from_dlpack(_exportable(values))


@dataclass(frozen=True)
class Origin:
    """Where rows came from, and so where their results go."""

    library: Any = None
    device: int | None = None

    @classmethod
    def of(cls, values: Any) -> "Origin":
        if hasattr(values, "__array_namespace__"):
            return cls(values.__array_namespace__(), cuda_device(values))
        roots = (
            sys.modules.get(kind.__module__.partition(".")[0]) for kind in type(values).__mro__
        )
        return cls(
            next((root for root in roots if hasattr(root, "from_dlpack")), None),
            cuda_device(values),
        )

    def give(self, result: Any) -> Any:
        """Text stays in NumPy, the one library that has it."""
        is_numpy = isinstance(result, np.ndarray)
        if self.library is None or (is_numpy and result.dtype.kind not in "biuf"):
            return result if is_numpy else to_host(result)
        if is_numpy and self.device is not None:
            result = _core.to_device(np.ascontiguousarray(result), self.device)
        return self.library.from_dlpack(result)


HOST = Origin()


def device_rows(values: Any) -> _core.Rows:
    if len(values.shape) != 2:
        raise ValueError(f"X has the shape {tuple(values.shape)}; give rows x features")
    return _core.Rows(_capsule(values), [])


def host_rows(values: Any, categories: Sequence[Sequence[str]] = ()) -> _core.Rows:
    """Of a float array or a CSR matrix."""
    if not scipy.sparse.issparse(values):
        return _core.Rows(values if values.flags.aligned else values.copy(), categories)
    if not values.has_canonical_format:
        values = values.copy()
        values.sum_duplicates()
    indices = values.indices.astype(np.int32, copy=False)
    starts = values.indptr.astype(np.int64, copy=False)
    return _core.Rows(np.ascontiguousarray(values.data), indices, starts, values.shape[1])
