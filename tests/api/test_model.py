"""`GraphicalModel` on large input, and its isolation from the caller's arrays."""

import numpy as np
import pandas as pd
import pytest

import glassostat as gs
from glassostat._linalg.correlation import FactoredCorrelation
from glassostat._linalg.precision import Precision
from tests.helpers import get_edge_set


@pytest.mark.parametrize("options", [{}, {"standardize": False}])
def test_wide_data_are_fitted_without_dense_matrices(rng, monkeypatch, options):
    factors = rng.standard_normal((60, 260))
    observations = np.repeat(factors, 10, axis=1) + 0.6 * rng.standard_normal((60, 2600))
    dense_model = gs.GraphicalModel.from_covariance(np.cov(observations.T, ddof=0), **options)
    expected = dense_model.fit(0.7, tol=1e-13)
    monkeypatch.delattr(FactoredCorrelation, "to_dense")
    monkeypatch.delattr(Precision, "to_dense")
    model = gs.GraphicalModel(observations, **options)
    fit = model.fit(0.7, tol=1e-13)
    default_fit = model.fit()
    assert get_edge_set(fit) == get_edge_set(expected)
    assert abs(fit.sparse_precision - expected.sparse_precision).max() < 1e-5
    is_within_block = default_fit.edges["source"] // 10 == default_fit.edges["target"] // 10
    assert is_within_block.mean() > 1 - gs.Auto().fdr
    assert default_fit.graph.number_of_edges() > 2000
    assert "2600" in str(default_fit.summary())


def test_model_neither_modifies_nor_aliases_input_arrays(data):
    observations = data.to_numpy(copy=True)
    matrix = data.corr().to_numpy(copy=True)
    original_observations = observations.copy()
    original_matrix = matrix.copy()
    models = (
        gs.GraphicalModel(observations),
        gs.GraphicalModel.from_covariance(matrix, penalize_diagonal=True),
    )
    expected_precisions = [model.fit(0.1).precision for model in models]
    assert (observations == original_observations).all()
    assert (matrix == original_matrix).all()
    observations[:] = 0
    matrix[:] = 0
    for model, expected in zip(models, expected_precisions, strict=True):
        pd.testing.assert_frame_equal(model.fit(0.1).precision, expected)
    assert models[0].fit(0.1).bootstrap(3).edges["inclusion"].max() == 1
