"""Export to ONNX. The graph works in float64, and centres rows before it multiplies them."""

from typing import Any

import numpy as np
from onnx import TensorProto, checker, helper

from batchbayes import _core
from batchbayes._arrays import Array
from batchbayes._columns import numbers_among
from batchbayes._fitted import Fitted, with_first_class
from batchbayes._labels import names_of, values_named
from batchbayes._naive_bayes import complement_weights
from batchbayes._onnx_columns import features_of, text_columns_of
from batchbayes._onnx_graph import ML_DOMAIN, Graph

_OPSET = 17
# Stands in for log 0 in tables, since 0 times it has to be 0.
_IMPOSSIBLE = -1e290


def _log(values: Array) -> Array:
    return np.where(values > 0, np.log(np.where(values > 0, values, 1)), _IMPOSSIBLE)


def _inverse_roots(variances: Array) -> Array:
    return np.where(variances > 0, np.where(variances > 0, variances, 1) ** -0.5, 0)


def _linear(graph: Graph, x: str, model: _core.Model) -> str:
    coefficients, intercept = with_first_class(*model.linear(), len(model.classes))
    centre = model.class_weights @ model.means / model.class_weights.sum()
    products = graph("MatMul", graph("Sub", x, centre), coefficients.T)
    return graph(
        "Add", products, np.clip(intercept + coefficients @ centre, _IMPOSSIBLE, -_IMPOSSIBLE)
    )


def _quadratic(graph: Graph, x: str, model: _core.Model) -> list[str]:
    distances, constants = [], []
    for k, mean in enumerate(model.means):
        whitening, noise, loadings = model.factors(k)
        centred = graph("Sub", x, mean)
        if whitening.size:
            scales = whitening.diagonal()
            distances.append(graph.square(graph("MatMul", centred, whitening.T)))
        else:
            scaled = graph("Mul", centred, _inverse_roots(noise))
            shrinking = (1 + np.sum(loadings**2, axis=1)) ** -0.5
            scales = np.append(_inverse_roots(noise), shrinking)
            distances.append(graph.square(scaled))
            if len(loadings):
                along = graph.square(graph("MatMul", scaled, loadings.T * shrinking))
                distances[-1] = graph("Sub", distances[-1], along)
        constants.append(np.log(scales[scales > 0]).sum())
    halves = graph("Mul", graph("Concat", *distances, axis=1), -0.5)
    return [halves] if model.options["distance_only"] else [halves, graph.constant(constants)]


def _naive(graph: Graph, x: str, model: _core.Model, dtype: np.dtype[Any]) -> list[str]:
    kind = model.options["model"].removesuffix("-nb")
    families = np.array(
        model.schema["families"] if kind == "naive-bayes" else [kind] * len(model.features)
    )
    classes = len(model.classes)
    missing = graph("IsNaN", x)
    present = graph("Sub", 1.0, graph.real(missing))
    values = graph("Where", missing, 0.0, x)

    def log_table(family: str, outcome: int) -> Array:
        table = np.zeros((len(families), classes))
        for j in np.flatnonzero(families == family).tolist():
            table[j] = _log(model.probabilities(j).reshape(classes, -1)[:, outcome])
        return table

    terms = []
    if "gaussian" in families:
        scales = _inverse_roots(np.array([model.variances(k) for k in range(classes)]))
        distances = [
            graph.square(graph("Mul", graph("Mul", graph("Sub", values, mean), own), present))
            for mean, own in zip(model.means, scales, strict=True)
        ]
        terms.append(graph("Mul", graph("Concat", *distances, axis=1), -0.5))
        terms.append(graph("MatMul", present, np.log(np.where(scales > 0, scales, 1)).T))
    if "complement" in families:
        terms.append(graph("MatMul", values, complement_weights(model).T))
    if "multinomial" in families:
        terms.append(graph("MatMul", values, log_table("multinomial", 0)))
    if "bernoulli" in families:
        ones = graph.real(graph("Greater", x, float(dtype.type(model.options["binarize"]))))
        terms.append(graph("MatMul", ones, log_table("bernoulli", 1)))
        terms.append(graph("MatMul", graph("Sub", present, ones), log_table("bernoulli", 0)))
    for j, names in enumerate(model.categories):
        if not names:
            continue
        categories = values_named(names)
        if categories.dtype == object:
            raise ValueError(
                f"feature {j} has categories of text, and X in ONNX is numbers; number them"
            )
        # From here on, a float stands for its neighbours too.
        if (
            categories.dtype.kind in "iu"
            and abs(categories.astype(float)).max() * np.finfo(dtype).eps >= 2
        ):
            raise ValueError(
                f"feature {j} has categories too large for {dtype} to tell apart; "
                "export as float64, or number them from 0"
            )
        as_given = categories.astype(dtype).astype(float)
        matches = graph("Equal", graph("Gather", x, [j], axis=1), as_given)
        terms.append(
            graph(
                "MatMul", graph.real(matches), _log(model.probabilities(j).reshape(classes, -1)).T
            )
        )
    return terms


def _scores(graph: Graph, x: str, model: _core.Model, dtype: np.dtype[Any]) -> str:
    options = model.options
    if options["unit_length"]:
        length = graph("Sqrt", graph.square(graph("Where", graph("IsNaN", x), 0.0, x)))
        x = graph("Div", x, graph("Where", graph("Greater", length, 0.0), length, 1.0))
    if model.is_linear:
        return _linear(graph, x, model)
    total = graph.constant(_log(model.priors))
    is_quadratic = options["model"] == "qda"
    for term in _quadratic(graph, x, model) if is_quadratic else _naive(graph, x, model, dtype):
        total = graph("Add", total, term)
    return total


def classify(
    graph: Graph, fitted: Fitted, numbers: str, texts: dict[int, str], dtype: np.dtype[Any]
) -> tuple[str, str]:
    """Each row's index into `classes_`, and its posteriors in float64.

    `numbers` holds the columns side by side, without those that have an input in `texts`.
    """
    model = fitted.model
    x = numbers and graph.real(numbers)
    for marker in numbers_among(model.missing) if x else ():
        x = graph("Where", graph("Equal", x, float(dtype.type(marker))), np.nan, x)
    if fitted.prepares_columns:
        x = features_of(graph, fitted.preparation, x, texts, dtype)
    scores = _scores(graph, x, model, dtype)
    if model.calibration:
        temperature, offsets = model.calibration
        scores = graph("Add", graph("Div", scores, temperature), np.maximum(offsets, _IMPOSSIBLE))
    scores = graph("Gather", scores, fitted.by_class(range(len(fitted.classes))), axis=1)
    return graph("ArgMax", scores, axis=1, keepdims=0), graph("Softmax", scores, axis=1)


def labels_of(fitted: Fitted) -> Array:
    is_text = fitted.classes.dtype.kind in "OSUmM"
    return np.array(names_of(fitted.classes), object) if is_text else fitted.classes


def export(fitted: Fitted, dtype: np.dtype[Any]) -> Any:
    if dtype not in (np.float32, np.float64):
        raise ValueError(f"dtype is {dtype}; give float32 or float64")
    real = helper.np_dtype_to_tensor_dtype(dtype)
    describe = helper.make_tensor_value_info
    graph = Graph()
    texts = text_columns_of(fitted.preparation) if fitted.prepares_columns else {}
    numbers, inputs = "X", [describe("X", real, ["rows", fitted.model.schema["width"]])]
    if texts:
        names = fitted.preparation["columns"]["names"]
        if taken := {"label", "probabilities"} & set(names):
            raise ValueError(f"the column {taken.pop()!r} has the name of an output; rename it")
        inputs = [
            describe(name, TensorProto.STRING if j in texts else real, ["rows", 1])
            for j, name in enumerate(names)
        ]
        others = [name for j, name in enumerate(names) if j not in texts]
        numbers = graph("Concat", *others, axis=1) if others else ""
    indices, posteriors = classify(graph, fitted, numbers, texts, dtype)
    graph("Cast", posteriors, to=real, output="probabilities")
    labels = labels_of(fitted)
    graph("Gather", labels, indices, output="label")

    outputs = [
        describe("label", helper.np_dtype_to_tensor_dtype(labels.dtype), ["rows"]),
        describe("probabilities", real, ["rows", len(labels)]),
    ]
    operator_sets = [helper.make_opsetid("", _OPSET)]
    if any(node.domain == ML_DOMAIN for node in graph.nodes):
        operator_sets.append(helper.make_opsetid(ML_DOMAIN, 2))
    exported = helper.make_model_gen_version(
        helper.make_graph(
            graph.nodes, fitted.model.options["model"], inputs, outputs, graph.constants
        ),
        opset_imports=operator_sets,
        producer_name="batchbayes",
        producer_version=_core.version(),
    )
    checker.check_model(exported)
    return exported
