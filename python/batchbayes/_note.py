"""What a model file keeps of the estimator that saved it: its class, parameters and labels."""

import datetime
import json
from typing import Any

import numpy as np

from batchbayes._arrays import Array, to_host
from batchbayes._fitted import Fitted

# JSON has no other keys than text, and no other labels than text, numbers and flags.
_TAGGED = {
    "pairs": lambda pairs: {key: value for key, value in pairs},
    "bytes": bytes.fromhex,
    "date": datetime.date.fromisoformat,
    "datetime": datetime.datetime.fromisoformat,
    "tuple": tuple,
}


def _plain(value: Any) -> Any:
    value = to_host(value)
    if isinstance(value, dict):
        return {"pairs": [[_plain(key), _plain(item)] for key, item in value.items()]}
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    if isinstance(value, list | tuple):
        items = [_plain(item) for item in value]
        return {"tuple": items} if isinstance(value, tuple) else items
    if isinstance(value, bytes):
        return {"bytes": value.hex()}
    if isinstance(value, datetime.date):
        return {"datetime" if isinstance(value, datetime.datetime) else "date": value.isoformat()}
    # A file holds no code, so a covariance estimator leaves only its name.
    if hasattr(value, "fit"):
        return repr(value)
    # Such as a random generator, which no fit uses.
    return value if isinstance(value, str | int | float) else None


def _restored(fields: dict[str, Any]) -> Any:
    tag = next(iter(fields), None)
    return _TAGGED[tag](fields[tag]) if len(fields) == 1 and tag in _TAGGED else fields


def describe(estimator: Any, fitted: Fitted) -> str:
    own: Any = next(
        kind for kind in type(estimator).__mro__ if kind.__module__.startswith("batchbayes.")
    )
    parameters = {name: getattr(estimator, name, None) for name in own._get_param_names()}
    # The file may be opened where there is no GPU.
    if str(parameters["backend"]).startswith("cuda"):
        del parameters["backend"]
    classes = fitted.classes
    return json.dumps(
        {
            "estimator": own.__name__,
            "parameters": {name: _plain(value) for name, value in parameters.items()},
            "dtype": classes.dtype.str,
            "classes": _plain(classes.astype(np.int64) if classes.dtype.kind in "mM" else classes),
        }
    )


def read(note: str) -> tuple[str, dict[str, Any], Array]:
    """The name of the estimator's class, its parameters, and its `classes_`."""
    fields = json.loads(note, object_hook=_restored)
    return fields["estimator"], fields["parameters"], np.array(fields["classes"], fields["dtype"])
