"""Pairs each partition of a Dask collection with its rows' labels and weights."""

import re
from typing import Any

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np

from batchbayes._labels import as_array

# The tasks of a data frame's merge, sort or shuffle. The order of the rows that they give differs
# from run to run, and between two that are optimised apart.
_SHUFFLE = re.compile(r"(task|simple|disk|p2p)shuffle|hashjoinp2p|zpartd")
_UNMATCHED = (
    "X and its labels or weights do not come from one merge, sort or shuffle, so their rows may be "
    "in different orders; keep them in one data frame and name their columns, or persist it first"
)


def pieces_of(collection: Any) -> list[Any]:
    # Optimising again could join partitions, and leave the lengths and divisions behind.
    pieces = collection.to_delayed(optimize_graph=False)
    return list(pieces.ravel() if isinstance(pieces, np.ndarray) else pieces)


def whole_rows(X: Any) -> Any:
    return X.rechunk({1: -1}) if X.numblocks[1] > 1 else X


def _is_frame(collection: Any) -> bool:
    return isinstance(collection, dd.DataFrame | dd.Series)


def _shuffles_in(collection: Any) -> set[tuple[bool, str]]:
    """Of a frame, they are steps that any number of graphs may be made from; of an array, tasks."""
    if _is_frame(collection):
        names = {step._name for step in collection.expr.lower_completely().walk()}
    else:
        graph = collection.__dask_graph__() if dask.is_dask_collection(collection) else ()
        names = {key[0] if isinstance(key, tuple) else key for key in graph}
    return {(_is_frame(collection), name) for name in names if _SHUFFLE.search(str(name))}


def _as_tuple(*parts: Any) -> tuple[Any, ...]:
    return parts


def _lengths(collection: Any, pieces: list[Any]) -> tuple[int, ...]:
    if isinstance(collection, da.Array) and not np.isnan(collection.shape[0]):
        return tuple(collection.chunks[0])
    return tuple(dask.compute(*(piece.shape[0] for piece in pieces)))


def _joined(pieces: list[Any], first: int, end: int) -> Any:
    arrays = [as_array(piece) for piece in pieces]
    return np.concatenate(arrays)[first:end] if arrays else np.empty(0)


def _recut(column: Any, lengths: tuple[int, ...]) -> list[Any]:
    """Labels or weights, in pieces of these lengths."""
    if dask.is_dask_collection(column):
        pieces = pieces_of(column)
        own = _lengths(column, pieces)
    else:
        pieces = [as_array(column)]
        own = (len(pieces[0]),)
    if sum(own) != sum(lengths):
        raise ValueError(f"X has {sum(lengths)} rows, but there are {sum(own)} labels or weights")
    ends = np.cumsum(lengths)
    if not dask.is_dask_collection(column):
        return [dask.delayed(part, traverse=False) for part in np.split(pieces[0], ends[:-1])]
    if own == lengths:
        return pieces
    starts = np.cumsum((0, *own))
    recut = []
    for first, end in zip(ends - lengths, ends, strict=True):
        used = [i for i in range(len(own)) if max(starts[i], first) < min(starts[i + 1], end)]
        offset = starts[used[0]] if used else 0
        recut.append(dask.delayed(_joined)([pieces[i] for i in used], first - offset, end - offset))
    return recut


def _with_index_of(table: Any, column: Any) -> Any:
    if not (table.index.is_unique and table.index.equals(column.index)):
        raise ValueError(_UNMATCHED)
    return column


def partitions_of(X: Any, y: Any, sample_weight: Any) -> list[tuple[Any, ...]]:
    """Rows and labels are matched by position, as in scikit-learn, wherever that is sure."""
    if isinstance(X, da.Array) and X.ndim == 2:
        X = whole_rows(X)
    elif not isinstance(X, dd.DataFrame):
        raise TypeError("X has to be a Dask data frame, or a Dask array of rows x features")
    columns = [one for one in (y, sample_weight) if one is not None]
    named = [one for one in columns if isinstance(one, str)]
    shuffles = _shuffles_in(X)
    companions = [
        one
        for one in columns
        if shuffles
        and _is_frame(one)
        and (one.npartitions, _shuffles_in(one)) == (X.npartitions, shuffles)
    ]
    if companions:
        # In one graph, which is not optimised, the shuffle runs once for all of them.
        together = pieces_of(
            X.map_partitions(_as_tuple, *companions, meta=X._meta, enforce_metadata=False)
        )
        tables = [parts[0] for parts in together]
    else:
        tables = pieces_of(X.optimize() if _is_frame(X) else X)

    def pieces_for(column: Any) -> list[Any]:
        if isinstance(column, str):
            return [table[column] for table in tables]
        for place, companion in enumerate(companions, 1):
            if column is companion:
                return [parts[place] for parts in together]
        if _shuffles_in(column) == shuffles and not (shuffles and _is_frame(X)):
            return _recut(column.optimize() if _is_frame(column) else column, _lengths(X, tables))
        if not (isinstance(X, dd.DataFrame) and isinstance(column, dd.Series)):
            raise ValueError(_UNMATCHED)
        if not (X.known_divisions and column.known_divisions):
            raise ValueError(_UNMATCHED)
        # Each is sorted by its index, which then says whether they match.
        aligned = pieces_of(column.repartition(divisions=X.divisions, force=True))
        return [dask.delayed(_with_index_of)(*pair) for pair in zip(tables, aligned, strict=True)]

    rows = [table.drop(columns=named) for table in tables] if named else tables
    return list(zip(rows, *map(pieces_for, columns), strict=True))
