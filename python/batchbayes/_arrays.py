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
    """Whether it is an array of PyTorch, CuPy, JAX, Numba or the like."""
    # pyarrow's arrays offer DLPack too, which fails for their text, flags and nulls.
    return (
        not isinstance(values, np.ndarray)
        and (hasattr(values, "__dlpack_device__") or hasattr(values, "__cuda_array_interface__"))
        and not hasattr(values, "__arrow_c_array__")
    )


def _detached(values: Any) -> Any:
    return values.detach() if getattr(values, "requires_grad", False) else values


def _is_bfloat16(values: Any) -> bool:
    return str(getattr(values, "dtype", "")).endswith("bfloat16")


def _in_a_numpy_type(values: Any) -> Any:
    if not _is_bfloat16(values):
        return values
    return values.float() if hasattr(values, "float") else values.astype("float32")


def _from_cuda_interface(values: Any) -> Any:
    """The same memory as an array that has `__dlpack__`."""
    interface = values.__cuda_array_interface__
    dtype = np.dtype(interface["typestr"])
    strides = interface.get("strides") or ()
    if interface.get("mask") is not None:
        raise ValueError("the array on the GPU has a mask; fill in its missing values, or use NaN")
    if dtype.kind not in "biuf" or not dtype.isnative or any(s % dtype.itemsize for s in strides):
        raise ValueError(f"the array on the GPU is no plain array of numbers ({dtype}); convert it")
    return _core.borrow(
        values,
        interface["data"][0],
        interface["shape"],
        [stride // dtype.itemsize for stride in strides],
        np.empty(1, dtype),
        cuda_device(values) or 0,
        interface.get("stream") or 0,
    )


def _on_its_device(values: Any) -> Any:
    """PyTorch and CuPy look at the current device's stream, whichever device the array is on."""
    if hasattr(values, "is_cuda"):
        return sys.modules["torch"].cuda.device_of(values)
    device = getattr(values, "device", None)
    return device if isinstance(device, AbstractContextManager) else nullcontext()


def _capsule(values: Any) -> object:
    if not hasattr(values, "__dlpack__"):
        return _from_cuda_interface(values)
    # The producer makes the stream that we name wait for its own work on the array.
    with _on_its_device(values):
        export = _detached(values).__dlpack__
        try:
            # Only from version 1 can an array be read-only.
            return export(stream=_LEGACY_DEFAULT_STREAM, max_version=(1, 0))
        except TypeError:
            return export(stream=_LEGACY_DEFAULT_STREAM)


def cuda_device(values: Any) -> int | None:
    if not hasattr(values, "__dlpack_device__"):
        address = values.__cuda_array_interface__["data"][0]
        return _core.device_holding(address) if address else 0
    kind, number = values.__dlpack_device__()
    return int(number) if kind in _CUDA_DEVICES else None


def to_host(values: Any) -> Any:
    """Anything but a foreign array is left as it is."""
    if not is_foreign(values):
        return values
    if cuda_device(values) is not None:
        return _core.to_host(_capsule(_in_a_numpy_type(values)))
    return np.from_dlpack(_detached(_in_a_numpy_type(values)))


def in_place_on_host(values: Any) -> Any | None:
    """Rows that the library can read where they lie, although they are not float32 or float64."""
    if len(getattr(values, "shape", ())) != 2 or 0 in values.shape:
        return None
    if is_foreign(values) and _is_bfloat16(values):
        return _detached(values)
    values = to_host(values)
    is_plain = type(values) is np.ndarray and values.dtype.isnative and values.flags.aligned
    return (
        values if is_plain and (values.dtype.kind in "biu" or values.dtype == np.float16) else None
    )


def encoded_on_device(labels: Any, device: int | None) -> tuple[Any, Array] | None:
    """The codes, on that device, and the label of each; if the labels are small integers there."""
    if device is None or not is_foreign(labels) or cuda_device(labels) != device:
        return None
    return _core.encode_labels(_capsule(labels))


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

    def give_entries(self, table: Array, indices: Any) -> Any:
        """`table[indices]`, which does not leave the device that it is due on."""
        stays = self.library is not None and table.dtype.kind in "biuf"
        if stays and not isinstance(indices, np.ndarray):
            return self.give(_core.look_up(indices, np.ascontiguousarray(table)))
        return self.give(table.take(to_host(indices)))


HOST = Origin()


def device_rows(values: Any) -> _core.Rows:
    shape = values.shape if hasattr(values, "shape") else values.__cuda_array_interface__["shape"]
    if len(shape) != 2:
        raise ValueError(f"X has the shape {tuple(shape)}; give rows x features")
    return _core.Rows(_capsule(values), [])


def host_rows(values: Any, categories: Sequence[Sequence[str] | None] = ()) -> _core.Rows:
    """Of a float array or a CSR matrix."""
    if not scipy.sparse.issparse(values):
        return _core.Rows(values if values.flags.aligned else values.copy(), categories)
    if not values.has_canonical_format:
        values = values.copy()
        values.sum_duplicates()
    indices = values.indices.astype(np.int32, copy=False)
    starts = values.indptr.astype(np.int64, copy=False)
    return _core.Rows(np.ascontiguousarray(values.data), indices, starts, values.shape[1])
