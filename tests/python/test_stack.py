"""Stacks of small problems, against MNE, nilearn, scikit-learn and real refits."""

import _thread
import pickle
import warnings

import numpy as np
import pytest
import scipy.sparse
from estimators import each
from mne.decoding import GeneralizingEstimator, SlidingEstimator, cross_val_multiscore
from sklearn import model_selection as splitters
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.metrics import accuracy_score, balanced_accuracy_score, roc_auc_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import batchbayes as bb
from batchbayes.stack import cross_validate

SHRUNK = bb.LinearDiscriminantAnalysis(shrinkage=0.2)


def trials(rows=90, features=6, slices=4, classes=2, seed=0):
    """Correlated channels of unlike sizes. The first slice has no signal."""
    random = np.random.default_rng(seed)
    y = random.permutation(np.arange(rows) % (2 * classes + 1) % classes)
    x = np.einsum(
        "ij,njt->nit",
        random.normal(size=(features, features)),
        random.normal(size=(rows, features, slices)),
    )
    x += random.normal(size=(classes, features, 1))[y] * np.linspace(0, 1, slices)
    return (x + 5) * np.geomspace(1, 5, features)[:, None], y


def metric(model, x, y, scoring):
    if scoring != "roc_auc":
        score = accuracy_score if scoring == "accuracy" else balanced_accuracy_score
        return score(y, model.predict(x))
    logs = model.predict_log_proba(x)
    odds = [
        logs[:, k] - np.logaddexp.reduce(np.delete(logs, k, 1), 1) for k in range(logs.shape[1])
    ]
    return np.mean(
        [roc_auc_score(y == label, own) for label, own in zip(model.classes_, odds, strict=True)]
    )


def refits(estimator, x, y, splits, scoring="roc_auc"):
    return np.array(
        [
            [
                metric(clone(estimator).fit(x[a, :, t], y[a]), x[b, :, t], y[b], scoring)
                for t in range(x.shape[2])
            ]
            for a, b in splits
        ]
    )


@pytest.mark.parametrize("generalise", [False, True])
@each(
    [
        LinearDiscriminantAnalysis(),
        LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto"),
        make_pipeline(StandardScaler(), LinearDiscriminantAnalysis(solver="eigen", shrinkage=0.4)),
        QuadraticDiscriminantAnalysis(reg_param=0.1),
        GaussianNB(),
    ]
)
def test_scores_equal_mnes(estimator, generalise):
    for classes, scoring in [(2, "roc_auc"), (3, "balanced_accuracy"), (2, "accuracy")]:
        x, y = trials(slices=3, classes=classes)
        kind = GeneralizingEstimator if generalise else SlidingEstimator
        expected = cross_val_multiscore(
            kind(estimator, scoring=scoring, verbose=False), x, y, cv=3, verbose=False
        )
        found = cross_validate(estimator, x, y, 3, scoring=scoring, generalise=generalise)
        np.testing.assert_allclose(found.scores, expected, rtol=0, atol=1e-12)


def test_a_searchlight_equals_nilearns():
    from nibabel import Nifti1Image
    from nilearn.decoding import SearchLight

    x, y = trials(features=36)
    x, runs = x[:, :, -1], np.arange(90) % 3
    peer = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.3)
    mask = Nifti1Image(np.ones((4, 3, 3)), np.eye(4))
    light = SearchLight(
        mask, radius=1.1, estimator=peer, cv=splitters.LeaveOneGroupOut(), scoring="accuracy"
    )
    with warnings.catch_warnings(action="ignore"):
        light.fit(Nifti1Image(x.T.reshape(4, 3, 3, 90), np.eye(4)), y, runs)
    places = np.indices((4, 3, 3)).reshape(3, -1).T
    near = np.linalg.norm(places[:, None] - places, axis=2) < 1.1
    for neighbourhoods in (
        scipy.sparse.lil_matrix(near),
        near,
        [np.flatnonzero(row).tolist() for row in near],
    ):
        found = cross_validate(
            peer,
            x,
            y,
            splitters.LeaveOneGroupOut(),
            runs,
            "accuracy",
            neighbourhoods=neighbourhoods,
        )
        np.testing.assert_allclose(found.scores.mean(0), light.scores_.ravel(), rtol=0, atol=1e-12)


@pytest.mark.parametrize("classes", [2, 3])
@each(
    [
        bb.LinearDiscriminantAnalysis(),
        bb.LinearDiscriminantAnalysis(
            shrinkage=0.3, ridge=0.1, divisor="unbiased", priors="uniform"
        ),
        bb.LinearDiscriminantAnalysis(shrinkage="oas", standardise=True),
        bb.LinearDiscriminantAnalysis(shrinkage="ledoit-wolf", prior_smoothing=9),
        bb.LinearDiscriminantAnalysis(shrinkage="ledoit-wolf", shrinkage_target="diagonal"),
        bb.LinearDiscriminantAnalysis(shrinkage="auto", divisor="unbiased"),
        bb.LinearDiscriminantAnalysis(rank=2, unit_length=True),
        bb.QuadraticDiscriminantAnalysis(shrinkage="oas"),
        bb.QuadraticDiscriminantAnalysis(shrinkage="auto"),
        bb.RegularizedDiscriminantAnalysis(shrinkage_target="diagonal", ridge=0.2),
        bb.RegularizedDiscriminantAnalysis(shrinkage="ledoit-wolf"),
        bb.GaussianNB(pooling=0.5, shrinkage=0.2, var_smoothing=0.1),
    ]
)
def test_permutations_equal_real_refits(estimator, classes):
    x, y = trials(slices=2, classes=classes)
    found = cross_validate(estimator, x, y, 3, permutations=25, random_state=1)
    np.testing.assert_allclose(
        found.scores, refits(estimator, x, y, found.splits), rtol=0, atol=1e-12
    )
    for i in (0, 24):
        expected = refits(estimator, x, y[found.permutation(i)], found.splits).mean(0)
        np.testing.assert_allclose(found.null[i], expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    "cv",
    [
        splitters.ShuffleSplit(3, test_size=0.4, train_size=0.5, random_state=0),
        splitters.RepeatedStratifiedKFold(n_splits=2, n_repeats=2, random_state=0),
        splitters.TimeSeriesSplit(2),
        splitters.LeaveOneOut(),
        [(np.arange(30) % 20, np.arange(20, 30))],
    ],
)
@pytest.mark.parametrize("features", [5, 70])
def test_any_splitter_and_more_features_than_rows(cv, features):
    x, y = trials(30, features, 1)
    names = np.array(["10", "9"])[y]
    found = cross_validate(
        SHRUNK, x, names, cv, scoring="accuracy", permutations=20, random_state=0
    )
    np.testing.assert_array_equal(found.scores, refits(SHRUNK, x, names, found.splits, "accuracy"))
    expected = refits(SHRUNK, x, names[found.permutation(7)], found.splits, "accuracy")
    np.testing.assert_allclose(found.null[7], expected.mean(0), rtol=0, atol=1e-12)


def test_generalised_permutations_and_their_p_values():
    x, y = trials(slices=3)
    found = cross_validate(SHRUNK, x, y, generalise=True, permutations=99, random_state=0)
    again = cross_validate(SHRUNK, x, y[found.permutation(98)], found.splits, generalise=True)
    np.testing.assert_allclose(found.null[98], again.scores.mean(0), rtol=0, atol=1e-12)
    reaching = found.null.max((1, 2))[:, None, None] >= found.scores.mean(0) - 1e-12
    np.testing.assert_array_equal(found.p_values, (1 + reaching.sum(0)) / 100)
    assert found.p_values[2, 2] == 0.01 < 0.2 < found.p_values[0, 0]
    assert list(pickle.loads(pickle.dumps(found)).permutation(3)) == list(found.permutation(3))


def test_false_findings_come_at_the_stated_rate():
    random, y = np.random.default_rng(0), np.arange(40) % 2
    least = [
        cross_validate(
            SHRUNK, random.normal(size=(40, 3, 6)), y, 4, permutations=39, random_state=seed
        ).p_values.min()
        for seed in range(400)
    ]
    # Three standard errors.
    assert abs(np.mean(np.array(least) <= 0.2) - 0.2) < 0.06


def test_labels_move_within_groups_or_with_them():
    x, y = trials(60, slices=1)
    runs = np.array(list("abcdef"))[np.arange(60) % 6]
    found = cross_validate(
        SHRUNK, x, y, splitters.GroupKFold(3), runs, permutations=2, random_state=0
    )
    assert list(runs[found.permutation(1)]) == list(runs)
    assert list(y[found.permutation(1)]) != list(y)

    subjects = np.arange(60) // 3
    found = cross_validate(
        SHRUNK,
        x,
        subjects % 2,
        splitters.LeaveOneGroupOut(),
        subjects,
        "accuracy",
        permutations=1,
        random_state=0,
    )
    moved = (subjects % 2)[found.permutation(0)].reshape(20, 3)
    assert (moved == moved[:, :1]).all()
    assert moved.sum() == 30
    assert list(moved[:, 0]) != [0, 1] * 10


def test_results_are_the_same_for_any_threads_and_layout():
    x, y = trials(slices=9)
    x = x.round().astype(np.int16)
    expected = cross_validate(SHRUNK, x.astype(float), y, permutations=2100, random_state=0)
    for values, threads in [
        (x, 1),
        (np.asfortranarray(x, np.float32), 2),
        (x[:, :, ::-1].copy()[:, :, ::-1], 3),
    ]:
        model = clone(SHRUNK).set_params(n_jobs=threads)
        found = cross_validate(model, values, y, permutations=2100, random_state=0)
        np.testing.assert_array_equal(found.null, expected.null)
    last = refits(SHRUNK, x, y[expected.permutation(-1)], expected.splits)
    np.testing.assert_allclose(expected.null[-1], last.mean(0), rtol=0, atol=1e-12)


def test_a_singular_slice_is_named_and_loses_no_other():
    x, y = trials()
    x[:, :, 1], x[5, 2, 3] = 7, np.nan
    model = bb.QuadraticDiscriminantAnalysis()
    with pytest.warns(bb.DataWarning, match="NaN, for slices 1, 3. In slice 1.*constant"):
        found = cross_validate(model, x, y, permutations=5)
    assert "row index 5, column index 2" in found.failures[3]
    assert np.isnan([found.scores[:, 1::2], found.null[:, 1::2]]).all()
    assert list(np.isnan(found.p_values)) == [False, True] * 2
    np.testing.assert_allclose(
        found.scores[:, ::2], refits(model, x[:, :, ::2], y, found.splits), atol=1e-12
    )


def test_degenerate_slices_score_as_their_estimators_do():
    x, y = trials(30, 40, 2)
    with pytest.warns(bb.DataWarning, match="warned of slices 0, 1.*dimensions"):
        found = cross_validate(bb.LinearDiscriminantAnalysis(), x, y, 3)
    np.testing.assert_allclose(
        found.scores, refits(LinearDiscriminantAnalysis(), x, y, found.splits), atol=1e-12
    )
    x[::4, 1, 0] = np.nan
    found = cross_validate(bb.GaussianNB(), x, y, 3)
    np.testing.assert_allclose(
        found.scores, refits(bb.GaussianNB(), x, y, found.splits), atol=1e-12
    )


@pytest.mark.parametrize("rows", [60, 3000])
def test_tied_scores_count_half(rows):
    y = np.arange(rows) % 2
    x = np.random.default_rng(0).poisson(2 + y[:, None])
    expected = splitters.cross_val_score(GaussianNB(), x, y, scoring="roc_auc")
    np.testing.assert_allclose(cross_validate(GaussianNB(), x, y).scores[:, 0], expected)


def test_a_long_run_shows_progress_and_stops_at_ctrl_c(monkeypatch, capsys):
    x, y = trials(slices=20)
    shares = []

    def interrupt(share):
        shares.append(share)
        if len(shares) == 3:
            _thread.interrupt_main()

    with pytest.raises(KeyboardInterrupt):
        cross_validate(
            bb.QuadraticDiscriminantAnalysis(), x, y, permutations=10**5, progress=interrupt
        )
    assert 0 < shares[0] < shares[2] < 1
    monkeypatch.setattr(bb.stack, "_QUIET_SECONDS", 0)
    cross_validate(SHRUNK, x, y)
    assert "% " in capsys.readouterr().err.replace(",", " ")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"estimator": bb.LogisticRegression()}, "give LDA, QDA or GaussianNB"),
        ({"estimator": bb.LinearDiscriminantAnalysis(shrinkage="cv")}, "give a number"),
        ({"estimator": bb.LinearDiscriminantAnalysis(priors=[1, 2, 3])}, "3 values for 2 classes"),
        ({"y": np.zeros(90)}, "fewer than two classes"),
        ({"y": np.arange(9) % 2}, "one for each of 90 rows"),
        ({"cv": splitters.LeaveOneOut()}, "no AUC"),
        ({"cv": [([0, 1, 2], [90])]}, "beyond the 90 rows"),
        ({"scoring": "f1"}, "give 'roc_auc'"),
        ({"neighbourhoods": [[0]]}, "rows x features"),
        ({"X": np.ones((90, 2)), "neighbourhoods": [[2]]}, "beyond the 2"),
        ({"X": np.ones((90, 2)), "neighbourhoods": [[0]], "generalise": True}, "do not generalise"),
        ({"permutations": -1}, "negative"),
        ({"permutations": 10**14}, "the scores need"),
    ],
)
def test_what_is_wrong_is_named(change, message):
    x, y = trials()
    with pytest.raises((TypeError, ValueError, MemoryError), match=message):
        cross_validate(**({"estimator": SHRUNK, "X": x, "y": y} | change))
