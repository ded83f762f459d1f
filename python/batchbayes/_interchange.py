"""Models that were fitted elsewhere."""

import copy
import os
from typing import Any

import numpy as np
from sklearn import discriminant_analysis, linear_model, naive_bayes
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from batchbayes import _core, _note
from batchbayes._base import PLAIN_OPTIONS, Classifier, defaults_of
from batchbayes._discriminant import (
    LinearDiscriminantAnalysis,
    QuadraticDiscriminantAnalysis,
    RegularizedDiscriminantAnalysis,
)
from batchbayes._fitted import Fitted, Options, model_of, read_only, with_first_class
from batchbayes._generative import fitted_with_statistics
from batchbayes._labels import names_of, values_named
from batchbayes._logistic import LogisticRegression
from batchbayes._naive_bayes import (
    BernoulliNB,
    CategoricalNB,
    ComplementNB,
    GaussianNB,
    MixedNB,
    MultinomialNB,
)
from batchbayes._pipelines import preparation_of
from batchbayes._preparing import Preparing
from batchbayes._tables import path_of


def _adopt(estimator: Classifier, fitted: Fitted) -> Any:
    schema = fitted.model.schema
    estimator.n_features_in_ = schema["width"]
    if schema["features"] is not None:
        estimator.feature_names_in_ = read_only(np.array(schema["features"], dtype=object))
    estimator._fitted = fitted
    return estimator


_BY_MODEL: dict[str, type[Classifier]] = {
    "lda": LinearDiscriminantAnalysis,
    "qda": QuadraticDiscriminantAnalysis,
    "gaussian-nb": GaussianNB,
    "bernoulli-nb": BernoulliNB,
    "categorical-nb": CategoricalNB,
    "multinomial-nb": MultinomialNB,
    "complement-nb": ComplementNB,
    "naive-bayes": MixedNB,
    "logistic": LogisticRegression,
}


def _logistic_parameters(fitted: Fitted) -> Options:
    options = fitted.model.options
    weights: Any = "balanced" if options["balanced_classes"] else None
    if options["class_weights"]:
        by_class = fitted.by_class(options["class_weights"]).tolist()
        weights = dict(zip(fitted.classes.tolist(), by_class, strict=True))
    strength = options["l1"] + options["l2"]
    is_liblinear = options["intercept_scaling"] and len(fitted.classes) == 2
    return {
        "C": 1 / strength if strength else np.inf,
        "l1_ratio": options["l1"] / (strength or 1),
        "fit_intercept": not options["no_intercept"],
        "solver": "liblinear" if is_liblinear else "lbfgs",
        "intercept_scaling": options["intercept_scaling"] or 1,
        "class_weight": weights,
        "tol": float(f"{100 * options['tolerance']:.15g}"),
        "max_iter": options["max_iterations"],
    }


def _generative_parameters(fitted: Fitted) -> Options:
    """Under the names that any estimator has for them."""
    options, rule = fitted.model.options, fitted.model.options["shrinkage_rule"]
    priors = fitted.by_class(fitted.model.priors).tolist() if options["priors"] else None
    return {name: options[name] for name in (*PLAIN_OPTIONS, "binarize")} | {
        "rank": options["rank"] or None,
        "components": options["components"] or None,
        "shrinkage": (options["shrinkage"] or None) if rule == "fixed" else rule,
        "reg_param": options["ridge"],
        "tol": options["pseudo_inverse"] or 1e-4,
        "priors": "uniform" if options["uniform_priors"] else priors,
        "class_prior": priors,
        "fit_prior": not options["uniform_priors"],
        "alpha": options["feature_alphas"] or options["alpha"],
        "norm": options["normalise_weights"],
        "families": fitted.model.schema["families"],
    }


def _estimator_for(fitted: Fitted) -> Classifier:
    options = fitted.model.options
    kind: type = _BY_MODEL[options["model"]]
    more = [
        options[name] for name in ("pooling", "shrinkage_target", "divisor", "unit_length", "rank")
    ]
    if kind is QuadraticDiscriminantAnalysis and more != [0, "identity", "mle", False, 0]:
        kind = RegularizedDiscriminantAnalysis
    known = (_logistic_parameters if kind is LogisticRegression else _generative_parameters)(fitted)
    known["cross_calibrate"] = options["calibrate"]
    estimator: Classifier = kind(**{name: known[name] for name in known.keys() & defaults_of(kind)})
    return estimator


def _with_preparation_parameters(estimator: Classifier, options: Options) -> Classifier:
    if isinstance(estimator, Preparing):
        estimator.set_params(
            categorical=options["categorical"] or None,
            min_category_rows=options["min_category_rows"] or 1,
            impute=None if options["impute"] == "none" else options["impute"],
            log1p=options["log1p"] or None,
            standardise=options["standardise"],
        )
    return estimator


def load(path: str | os.PathLike[str]) -> Any:
    """The fitted estimator for a model file, from `save` or from the program.

    After `save` it has the same class, parameters and classes. The program's classes are numbers or
    booleans if their names all are, unless its label column was typed as text.
    """
    return estimator_of(_core.Model.load(path_of(path)))


def _options_without_parameters(estimator: Classifier, fitted: Fitted) -> list[str]:
    """The model's options that a refit of the estimator would not have."""
    offered = [name for name, value in estimator._ordered_options(fitted.classes).items() if value]
    usual = _core.default_options()
    lost = [
        name
        for name, value in fitted.model.options.items()
        if value != usual[name]
        and name
        not in (
            *offered,
            "uniform_priors",
            "min_category_rows",
            "alpha",
            "tolerance",
            "max_iterations",
        )
    ]
    return lost + (["missing"] if fitted.model.missing else [])


def estimator_of(model: _core.Model) -> Any:
    is_numbered = all(name.isdecimal() for names in model.categories for name in names)
    schema = model.schema | {"text_categories": not is_numbered}
    if model.note:
        name, parameters, classes = _note.read(model.note)
        fitted = fitted_with_statistics(classes, model, schema)
        estimator = _ESTIMATORS[name](**parameters)
        # LDA from scikit-learn's svd solver has only its linear scores.
        if name == "LinearDiscriminantAnalysis" and model.options["model"] == "logistic":
            estimator = _estimator_for(fitted)
    else:
        classes = np.sort(values_named(model.classes, schema["text_labels"]))
        fitted = fitted_with_statistics(classes, model, schema)
        estimator = _with_preparation_parameters(_estimator_for(fitted), model.options)
        fitted.imported["_options_without_parameters"] = _options_without_parameters(
            estimator, fitted
        )
    return _adopt(estimator, fitted)


def _linear_scores(peer: Any) -> tuple[Options, Options]:
    coefficients, intercept = with_first_class(peer.coef_, peer.intercept_, len(peer.classes_))
    return {"model": "logistic"}, {"coefficients": coefficients, "intercept": intercept}


def _lda(peer: Any) -> tuple[Options, Options]:
    # The svd solver keeps no covariance that its scores come from.
    if peer.solver == "svd" or np.linalg.cond(peer.covariance_) > 1e10:
        return _linear_scores(peer)
    return {"model": "lda"}, {
        "priors": peer.priors_,
        "means": peer.means_,
        "covariances": peer.covariance_,
    }


def _qda(peer: Any) -> tuple[Options, Options]:
    axes = zip(peer.rotations_, peer.scalings_, strict=True)
    covariances = [(vectors.astype(float) * values) @ vectors.T for vectors, values in axes]
    return {"model": "qda"}, {
        "priors": peer.priors_,
        "means": peer.means_,
        "covariances": covariances,
    }


def _gaussian_nb(peer: Any) -> tuple[Options, Options]:
    return {"model": "gaussian-nb"}, {
        "priors": peer.class_prior_,
        "means": peer.theta_,
        "covariances": peer.var_,
    }


def _discrete(model: str, peer: Any, log_probabilities: Any) -> tuple[Options, Options]:
    return {"model": model}, {
        "priors": np.exp(peer.class_log_prior_),
        "probabilities": np.exp(log_probabilities),
    }


def _bernoulli_nb(peer: Any) -> tuple[Options, Options]:
    options, arrays = _discrete("bernoulli-nb", peer, peer.feature_log_prob_)
    return {**options, "binarize": peer.binarize or 0.0}, arrays


def _multinomial_nb(peer: Any) -> tuple[Options, Options]:
    options, arrays = _discrete("multinomial-nb", peer, peer.feature_log_prob_)
    rows = np.where(peer.class_count_ > 0, peer.class_count_, 1)
    return options, {**arrays, "row_totals": peer.feature_count_.sum(1) / rows}


def _complement_nb(peer: Any) -> tuple[Options, Options]:
    others = (
        peer.feature_all_
        - peer.feature_count_
        + np.maximum(peer.alpha, 0 if peer.force_alpha else 1e-10)
    )
    return {"model": "complement-nb", "normalise_weights": peer.norm}, {
        **_multinomial_nb(peer)[1],
        "priors": np.ones(len(others)),
        "probabilities": others / others.sum(1, keepdims=True),
    }


def _categorical_nb(peer: Any) -> tuple[Options, Options]:
    return _discrete("categorical-nb", peer, np.hstack(peer.feature_log_prob_))


_COUNTERPARTS: dict[type, tuple[type[Classifier], Any]] = {
    discriminant_analysis.LinearDiscriminantAnalysis: (LinearDiscriminantAnalysis, _lda),
    discriminant_analysis.QuadraticDiscriminantAnalysis: (QuadraticDiscriminantAnalysis, _qda),
    linear_model.LogisticRegression: (LogisticRegression, _linear_scores),
    naive_bayes.GaussianNB: (GaussianNB, _gaussian_nb),
    naive_bayes.BernoulliNB: (BernoulliNB, _bernoulli_nb),
    naive_bayes.MultinomialNB: (MultinomialNB, _multinomial_nb),
    naive_bayes.ComplementNB: (ComplementNB, _complement_nb),
    naive_bayes.CategoricalNB: (CategoricalNB, _categorical_nb),
}

_ESTIMATORS = {
    kind.__name__: kind
    for kind in (
        *(own for own, _ in _COUNTERPARTS.values()),
        MixedNB,
        RegularizedDiscriminantAnalysis,
    )
}

_COPIED = (
    "priors_",
    "means_",
    "feature_count_",
    "category_count_",
    "class_count_",
    "epsilon_",
    "n_iter_",
)


def _from_pipeline(pipeline: Any) -> Any:
    name, last = pipeline.steps[-1]
    if isinstance(last, Pipeline):
        return _from_pipeline(Pipeline([*pipeline.steps[:-1], *last.steps]))
    if isinstance(last, naive_bayes.CategoricalNB | CategoricalNB | MixedNB) or not (
        isinstance(last, Classifier) or type(last) in _COUNTERPARTS
    ):
        raise TypeError(
            f"the last step {name!r} ({type(last).__name__}) cannot be imported; end the pipeline "
            "in LDA, QDA, logistic regression, or Gaussian, Bernoulli or multinomial naive Bayes"
        )
    estimator = copy.copy(last) if isinstance(last, Classifier) else from_sklearn(last)
    fitted = estimator._state()
    preparation = preparation_of(
        Pipeline(pipeline.steps[:-1]),
        fitted.model.schema["text_labels"],
        fitted.model.options["model"] == "logistic",
    )
    if not preparation:
        return estimator
    estimator.__dict__.pop("feature_names_in_", None)
    imported = fitted.imported | {"_options_without_parameters": ["the pipeline's other steps"]}
    model = fitted.model.with_preparation(preparation)
    return _adopt(estimator, Fitted(fitted.classes, model, imported=imported))


def _parameters_for(counterpart: Any, estimator: Any) -> dict[str, Any]:
    """Those of scikit-learn's estimator that ours has. Its releases differ in them."""
    given = estimator.get_params(deep=False)
    given = {k: v for k, v in given.items() if not (isinstance(v, str) and v == "deprecated")}
    if isinstance(estimator, linear_model.LogisticRegression):
        form = given.get("multi_class", "auto")
        is_by_class = form == "ovr" or (form == "auto" and given.get("solver") == "liblinear")
        if is_by_class if len(estimator.classes_) > 2 else form == "multinomial":
            raise ValueError(
                "the model's posteriors are not those of one softmax; fit it again with the "
                "default multi_class and another solver than liblinear"
            )
        if "C" not in given:
            given["C"] = 1 / given["alpha"] if given["alpha"] else np.inf
        if given.get("solver") == "auto":
            del given["solver"]
    return {name: given[name] for name in given.keys() & counterpart().get_params().keys()}


def unfitted_counterpart(estimator: Any) -> Classifier | None:
    """Ours with the parameters of one of scikit-learn's generative estimators."""
    if type(estimator) not in _COUNTERPARTS or isinstance(
        estimator, linear_model.LogisticRegression
    ):
        return None
    counterpart = _COUNTERPARTS[type(estimator)][0]
    return counterpart(**_parameters_for(counterpart, estimator))


def from_sklearn(estimator: Any) -> Any:
    """The counterpart of a fitted scikit-learn estimator, which scores as it does.

    LDA from the svd solver brings only its linear scores and its projection: no densities.

    A Pipeline may lead up to it through StandardScaler, OneHotEncoder and SimpleImputer, also in a
    ColumnTransformer. The counterpart then takes the pipeline's raw columns.
    """
    if isinstance(estimator, Pipeline):
        check_is_fitted(estimator)
        return _from_pipeline(estimator)
    if isinstance(estimator, ColumnTransformer):
        raise TypeError(
            "a ColumnTransformer alone classifies nothing; give a Pipeline that ends in a model"
        )
    if type(estimator) not in _COUNTERPARTS:
        known = ", ".join(kind.__name__ for kind in _COUNTERPARTS)
        raise TypeError(f"{type(estimator).__name__} cannot be imported; give one of {known}")
    check_is_fitted(estimator)
    counterpart, parameters_of = _COUNTERPARTS[type(estimator)]
    options, arrays = parameters_of(estimator)
    classes = estimator.classes_
    arrays.setdefault("priors", getattr(estimator, "priors_", np.ones(len(classes))))
    arrays["class_weights"] = getattr(estimator, "class_count_", arrays["priors"])
    names = getattr(estimator, "feature_names_in_", None)
    schema = {
        "features": None if names is None else list(names),
        "width": estimator.n_features_in_,
        "label": "",
        "families": [],
        "text_labels": isinstance(classes[0], str),
    }
    categories = [names_of(range(count)) for count in getattr(estimator, "n_categories_", [])]
    model = model_of(options, schema, classes, arrays, categories)

    imported = {name: getattr(estimator, name) for name in _COPIED if hasattr(estimator, name)}
    if hasattr(estimator, "xbar_"):
        fisher = (estimator.xbar_, estimator.scalings_.T, estimator.explained_variance_ratio_)
        imported["_fisher"] = tuple(np.asarray(part, float) for part in fisher)
    if isinstance(estimator, linear_model.LogisticRegression):
        # An L1 penalty's coefficients do not add up to zero over the classes.
        imported["_linear"] = tuple(
            np.array(arrays[name][len(classes) == 2 :], float)
            for name in ("coefficients", "intercept")
        )
    return _adopt(
        counterpart(**_parameters_for(counterpart, estimator)),
        Fitted(classes, model, imported=copy.deepcopy(imported)),
    )
