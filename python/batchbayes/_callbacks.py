"""scikit-learn's callbacks, which it has from 1.9 on, for an estimator that iterates."""

import functools
import importlib.util
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from batchbayes import _core
from batchbayes._fitted import Fitted

Method = TypeVar("Method")

if TYPE_CHECKING or not importlib.util.find_spec("sklearn.callback"):

    class CallbackSupportMixin:
        pass

    def with_callbacks(method: Method) -> Method:
        return method
else:
    from sklearn.callback import CallbackSupportMixin, with_callbacks

__all__ = ["CallbackSupportMixin", "Tasks", "with_callbacks"]


class Tasks:
    """Tells an estimator's callbacks of one fit, and of each iteration as a task within it.

    A task begins before it is known whether the fit goes on, so the last one may be empty.
    """

    def __init__(self, estimator: Any, X: Any, y: Any, sample_weight: Any) -> None:
        self._root = estimator._init_callback_context(max_subtasks=estimator.max_iter + 1)
        metadata = None if sample_weight is None else {"sample_weight": sample_weight}
        self._arguments = {"estimator": estimator, "X": X, "y": y, "metadata": metadata}
        self._root.call_on_fit_task_begin(**self._arguments)
        self._iteration = self._begin(None)

    def _begin(self, attributes: Any) -> Any:
        task = self._root.subcontext(task_name="iteration")
        task.call_on_fit_task_begin(**self._arguments, reconstruction_attributes=attributes)
        return task

    def after_iteration(
        self, fitted_of: Callable[[_core.Model], Fitted], so_far: Callable[[], _core.Model]
    ) -> bool:
        """Whether a callback asks to stop. The model is only made if one looks at it."""
        attributes = functools.cache(lambda: {"_fitted": fitted_of(so_far())})
        stops = self._iteration.call_on_fit_task_end(
            **self._arguments, reconstruction_attributes=attributes
        )
        self._iteration = None if stops else self._begin(attributes)
        return bool(stops)

    def finish(self) -> None:
        if self._iteration is not None:
            self._iteration.call_on_fit_task_end(**self._arguments)
        self._root.call_on_fit_task_end(**self._arguments, reconstruction_attributes={})
