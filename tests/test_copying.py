"""Copies are equal, lie in memory alike, and share nothing that can be written."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.preprocessing import StandardScaler

from sklearn_hpo.evaluation.copying import exact_copy


@given(st.slices(41), st.slices(23), st.sampled_from("CF"), st.booleans())
def test_sums_over_a_slice_round_alike(rows, columns, order, broadcast):
    table = np.random.default_rng(0).random(41 * 23).reshape((41, 23), order=order)
    X = table[rows, columns]
    X = np.broadcast_to(X, (2, *X.shape)) if broadcast else X
    twin = exact_copy(X)
    assert_array_equal(twin, X)
    assert not np.shares_memory(twin, X)
    for compute in [
        np.sum,
        lambda X: X.sum(axis=-1),
        lambda X: X.sum(axis=-2),
        lambda X: X @ table[0, : X.shape[-1]],
        lambda X: X.swapaxes(-1, -2) @ X,
    ]:
        assert_array_equal(compute(twin), compute(X))


@pytest.mark.parametrize("columns", [5, slice(5), slice(None, None, -40)])
def test_a_slice_is_copied_without_the_rest_of_its_table(columns):
    X = np.zeros((100, 400))[:, columns]
    assert exact_copy(X).base.nbytes < 3 * X.nbytes


def test_a_sliding_window_is_not_scaled_in_place():
    windows = sliding_window_view(np.arange(30.0) ** 2, 4)
    expected = StandardScaler().fit_transform(windows)
    for X in windows, pd.DataFrame(windows, copy=False):
        scaled = StandardScaler(copy=False).fit_transform(exact_copy(X))
        assert_allclose(scaled, expected)


def test_a_nan_is_still_found_as_a_key():
    assert exact_copy({np.nan: 1})[np.nan] == 1


def test_a_frame_keeps_its_types_and_index():
    frame = pd.DataFrame(
        {
            "number": [1.5, np.nan],
            "text": ["a", None],
            "object": pd.Series(["a", 2], dtype=object),
            "category": pd.Categorical(["u", "v"], ordered=True),
            "nullable": pd.array([1, None], dtype="Int64"),
            "time": pd.date_range("2020-01-01", periods=2, tz="UTC"),
        }
    ).set_axis(["x", "y"])
    before, twin = frame.copy(), exact_copy(frame)
    pd.testing.assert_frame_equal(twin, frame)
    twin.iloc[0] = twin.iloc[1]
    pd.testing.assert_frame_equal(frame, before)


def test_a_sparse_matrix_shares_no_entries():
    X = sparse.csr_matrix(np.eye(3))
    twin = exact_copy(X)
    twin.data *= 2
    assert (X.sum(), twin.sum()) == (3, 6)


@pytest.mark.parametrize("container", [list, lambda rows: np.array(rows, dtype=object)])
def test_rows_of_tokens_are_copied_too(container):
    rows = container([["a", "b"], ["c"]])
    twin = exact_copy(rows)
    twin[0].append("z")
    assert (list(rows), twin[0]) == ([["a", "b"], ["c"]], ["a", "b", "z"])


def test_an_array_that_is_held_twice_is_copied_once():
    X = np.zeros(3)
    first, second = exact_copy((X, X))
    assert first is second is not X


@pytest.mark.parametrize(
    "records", [[["a"], ["b"]], [{"a": 1}, {"b": 2}], [{"a": [1]}], [["a"]] * 2]
)
def test_a_copy_of_records_shares_only_what_they_share_among_themselves(records):
    twin = exact_copy(records)
    assert twin == records
    assert (twin[0] is twin[-1]) == (records[0] is records[-1])
    before = repr(records)
    for record in twin:
        for value in record.values() if type(record) is dict else ():
            if type(value) is list:
                value.clear()
        record.clear()
    assert repr(records) == before
