"""The measurements behind the manual's advice: on CLINC150, and of the variance floor on digits."""

import warnings
from typing import Any

import numpy as np
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score

import batchbayes as bb
from bench import clinc

LDA, QDA = bb.LinearDiscriminantAnalysis, bb.QuadraticDiscriminantAnalysis
SETTINGS = {
    "LDA": LDA(),
    "LDA, Ledoit-Wolf": LDA(shrinkage="ledoit-wolf"),
    "QDA, nearest by correlations": QDA(correlation=True, distance_only=True, shrinkage="cv"),
    "QDA, pooled": QDA(pooling=0.5, shrinkage=0.5),
    "QDA, shrunk": QDA(shrinkage=0.5),
    "QDA, rank 16": QDA(shrinkage="oas", rank=16),
    "Logistic regression": bb.LogisticRegression(C=100),
}
SHOTS, DRAWS = 5, 5


def few_of_each(labels: Any, seed: int) -> Any:
    random = np.random.default_rng(seed)
    return np.concatenate(
        [random.choice(np.flatnonzero(labels == k), SHOTS, False) for k in np.unique(labels)]
    )


def measures(model: Any, arrays: dict[str, Any], rows: Any) -> list[float]:
    """The accuracy, and the out-of-scope AUROC of each score that the model has."""
    model.fit(arrays["X_train"][rows], arrays["y_train"][rows])
    queries = np.vstack([arrays["X_test"], arrays["X_oos_test"]])
    is_outside = np.arange(len(queries)) >= len(arrays["X_test"])
    scores = [-model.predict_proba(queries).max(1)]
    if hasattr(model, "mahalanobis"):
        scores += [-model.score_samples(queries), model.mahalanobis(queries)]
        scores += [model.mahalanobis(queries, relative=True)]
    accuracy = model.score(arrays["X_test"], arrays["y_test"])
    return [accuracy, *(roc_auc_score(is_outside, score) for score in scores)]


def print_clinc(arrays: dict[str, Any]) -> None:
    print("\n| Setting | Accuracy | max_proba | log_density | mahalanobis | relative_mahalanobis |")
    print("|---|--:|--:|--:|--:|--:|")
    draws = [few_of_each(arrays["y_train"], seed) for seed in range(DRAWS)]
    for name, model in SETTINGS.items():
        full = measures(model, arrays, ...)
        if vars(model).get("shrinkage") == "cv":
            name += f" (at {model.shrinkage_})"
        few = np.mean([measures(model, arrays, rows) for rows in draws], axis=0)
        cells = [f"{one:.3f} ({other:.3f})" for one, other in zip(full, few, strict=True)]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def print_variance_floor() -> None:
    print("\n| var_smoothing | Accuracy on the digits, in 10 folds |\n|---|--:|")
    for smoothing in (None, 1e-9, 0.01):
        model = bb.GaussianNB(var_smoothing=smoothing)
        with warnings.catch_warnings(action="ignore", category=bb.DataWarning):
            accuracy = cross_val_score(model, *load_digits(return_X_y=True), cv=10).mean()
        print(f"| {smoothing} | {accuracy:.3f} |")


def main() -> int:
    if arrays := clinc.embeddings():
        print_clinc(arrays)
    print_variance_floor()
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
