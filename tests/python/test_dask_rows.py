"""In Dask, rows stay matched with their labels, weights and predictions, or the call is refused."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask.distributed import Client
from sklearn.naive_bayes import GaussianNB

import batchbayes as bb

FEATURES = list("abcd")
RANDOM = np.random.default_rng(0)
Y = RANDOM.integers(2, size=2000)
TABLE = pd.DataFrame(RANDOM.normal(size=(2000, 4)) + 2 * Y[:, None], columns=FEATURES).assign(
    id=RANDOM.permutation(2000), group=RANDOM.integers(9, size=2000), w=RANDOM.random(2000), y=Y
)
PEER = GaussianNB(var_smoothing=0).fit(TABLE[FEATURES], Y, TABLE.w)


def merged(frame):
    labels = TABLE[["id", "y"]].sample(frac=1, random_state=0).reset_index(drop=True)
    return frame.drop(columns="y").merge(dd.from_pandas(labels, 4), on="id")


REORDERINGS = {
    "merge": merged,
    "shuffle": lambda frame: frame.shuffle("group"),
    "sort": lambda frame: frame.sort_values("group"),
    "index": lambda frame: frame.set_index("group"),
    "duplicates": lambda frame: frame.drop_duplicates("id", split_out=3),
}


@pytest.fixture
def scheduler(request):
    if request.param == "distributed":
        with Client(processes=False, n_workers=2, dashboard_address=None):
            yield
    else:
        with dask.config.set({"dataframe.shuffle.method": request.param}):
            yield


@pytest.mark.parametrize(
    ("scheduler", "how"),
    [*(("disk", how) for how in REORDERINGS), ("tasks", "sort"), ("distributed", "merge")],
    indirect=["scheduler"],
)
def test_rows_keep_their_labels_weights_and_predictions(scheduler, how):
    frame = REORDERINGS[how](dd.from_pandas(TABLE, 4))
    values = frame[[*FEATURES, "y", "w"]].to_dask_array(lengths=True)
    for arguments in [
        (frame[FEATURES], frame.y, frame.w),
        (frame[[*FEATURES, "y"]], "y", frame.w),
        (values[:, :4], values[:, 4], values[:, 5]),
        (frame[[*FEATURES, "y", "w"]], "y", "w"),
    ]:
        model = bb.dask.fit(bb.GaussianNB(), *arguments)
        np.testing.assert_allclose(model.theta_, PEER.theta_)
    found = frame.assign(p=bb.dask.predict(model, frame[FEATURES])).compute()
    assert list(found.p) == list(PEER.predict(found[FEATURES]))
    with pytest.raises(ValueError, match="may be in different orders"):
        bb.dask.fit(bb.GaussianNB(), frame[FEATURES], Y)
    with pytest.raises(ValueError, match="may be in different orders"):
        bb.dask.fit(
            bb.GaussianNB(), frame[FEATURES].to_dask_array(True), frame.y.to_dask_array(True)
        )


def test_two_frames_that_are_sorted_by_one_index():
    features, labels = (dd.from_pandas(TABLE, parts).set_index("id") for parts in (3, 5))
    model = bb.dask.fit(bb.GaussianNB(), features[FEATURES], labels.y, features.w)
    np.testing.assert_allclose(model.theta_, PEER.theta_)


def test_predictions_are_assigned_to_a_frame_of_files(tmp_path):
    for part in range(5):
        TABLE.sample(30, random_state=part).to_csv(tmp_path / f"{part}.csv", index=False)
    frame = dd.read_csv(tmp_path / "*.csv")
    found = frame.assign(p=bb.dask.predict(bb.from_sklearn(PEER), frame[FEATURES])).compute()
    assert list(found.p) == list(PEER.predict(found[FEATURES]))


@pytest.mark.parametrize(
    "kind",
    [
        "str",
        "object",
        "category",
        "bool",
        "boolean",
        "Int64",
        "float32",
        "int64[pyarrow]",
        "datetime64[s]",
    ],
)
def test_any_type_of_label_works(kind):
    labels = (TABLE.y.astype(str) if kind in ("object", "category") else TABLE.y).astype(kind)
    frame = dd.from_pandas(TABLE[FEATURES].assign(y=labels), 3)
    expected = bb.GaussianNB().fit(TABLE[FEATURES], labels).predict(TABLE[FEATURES])
    assert np.mean(expected == labels.to_numpy()) > 0.95
    for y in [frame.y, dd.from_pandas(labels, 7), labels, da.from_array(np.asarray(labels), 300)]:
        model = bb.dask.fit(bb.GaussianNB(), frame[FEATURES], y)
        assert (bb.dask.predict(model, frame).compute().to_numpy() == expected).all()
