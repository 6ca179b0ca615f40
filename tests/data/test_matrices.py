"""Covariance and penalty weight matrices as input."""

import copy
import io

import numpy as np
import pandas as pd
import pytest

import glassostat as gs
from tests.helpers import draw_white_noise, get_edge_set, set_read_only


def test_from_covariance_tolerates_rounding_errors(rng):
    singular = np.cov(draw_white_noise(5, 10).T)
    matrix = singular - 1e-16 * np.eye(10) + 1e-15 * rng.standard_normal((10, 10))
    for variant in (
        matrix,
        np.asfortranarray(matrix),
        set_read_only(matrix.copy()),
        matrix.astype("f4"),
    ):
        assert gs.GraphicalModel.from_covariance(variant).fit(0.1).converged


def test_labeled_matrices_align_in_any_order(data):
    weights = pd.DataFrame(1.0, data.columns, data.columns)
    weights.loc["a", "b"] = weights.loc["b", "a"] = np.inf
    model = gs.GraphicalModel.from_covariance(
        data.cov().iloc[::-1], penalty_weights=weights.iloc[::-1, ::-1]
    )
    expected = gs.GraphicalModel(data, penalty_weights={("b", "a"): np.inf})
    assert get_edge_set(model.fit(0.2)) == get_edge_set(expected.fit(0.2))
    assert ("a", "b") not in get_edge_set(model.fit(0.2))


def read_as_text(triangle):
    return pd.read_csv(io.StringIO(triangle.to_csv()), index_col=0, keep_default_na=False)


@pytest.mark.parametrize("is_lower", [True, False])
@pytest.mark.parametrize(
    "convert",
    [
        lambda triangle: triangle,
        lambda triangle: triangle.to_numpy(),
        lambda triangle: triangle.fillna(0),
        lambda triangle: [row.dropna().tolist() for _, row in triangle.iterrows()],
        read_as_text,
    ],
)
def test_triangle_gives_full_matrix(data, is_lower, convert):
    correlation = data.corr().round(1)
    is_given = np.tri(8, dtype=bool)
    triangle = convert(correlation.where(is_given if is_lower else is_given.T))
    original = copy.deepcopy(triangle)
    model = gs.GraphicalModel.from_covariance(triangle)
    np.testing.assert_allclose(model.sample_covariance, correlation)
    assert repr(triangle) == repr(original)


def test_ambiguous_or_incomplete_triangle_is_refused(data):
    with pytest.raises(ValueError, match=r"Cholesky factor.* fill the other with NaN"):
        gs.GraphicalModel.from_covariance(np.linalg.cholesky(data.corr()))
    triangle = data.cov().where(np.tri(8, dtype=bool))
    triangle.loc["e", "c"] = np.nan
    with pytest.raises(ValueError, match=r"entry \('c', 'e'\) is nan"):
        gs.GraphicalModel.from_covariance(triangle)
