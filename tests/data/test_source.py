"""AnnData and sparse matrices, and the limits on the size of a table."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import glassostat as gs
from glassostat import GraphicalModel
from glassostat._utils import memory


@pytest.fixture
def annotations(rng):
    return pd.DataFrame(
        {
            "batch": pd.Categorical(rng.choice([101, 205, 307], 400)),
            "weight": rng.uniform(1, 2, 400),
            "donor": np.arange(400) // 4,
            "stage": pd.Categorical(["pre", "post"] * 200, ["pre", "post"]),
        }
    )


@pytest.fixture
def cells(data, annotations):
    """AnnData with `data` in a sparse layer, and other values in `.X`."""
    anndata = pytest.importorskip("anndata")
    cells = anndata.AnnData(np.exp(data).rename(index=str), obs=annotations.rename(index=str))
    cells.layers["log"] = sparse.csr_matrix(data.to_numpy())
    return cells


@pytest.mark.parametrize("columns", [None, ["f", "b", "c"]])
def test_anndata_supplies_layer_and_annotations(data, annotations, cells, columns, tmp_path):
    options = {"covariates": "batch", "weights": "weight", "clusters": "donor", "columns": columns}
    table = data.join(annotations.drop(columns="stage"))
    expected = GraphicalModel(table, **options).fit(0.1)
    fit = GraphicalModel(cells, layer="log", **options).fit(0.1)
    pd.testing.assert_frame_equal(fit.precision, expected.precision)
    fit.save(tmp_path / "fit")
    assert gs.load(tmp_path / "fit").score(cells) == pytest.approx(expected.score(table))


def test_anndata_supplies_groups_and_pairs(data, annotations, cells):
    options = {"by": "stage", "paired": "donor", "n_permutations": 9}
    expected = gs.compare(data.join(annotations[["stage", "donor"]]), **options)
    comparison = gs.compare(cells, layer="log", **options)
    assert list(comparison.fits) == ["pre", "post"]
    pd.testing.assert_frame_equal(comparison.edges, expected.edges)


def test_backed_anndata_is_read_by_column(cells, tmp_path):
    anndata = pytest.importorskip("anndata")
    with anndata.settings.override(allow_write_nullable_strings=True):  # pandas 3's labels
        cells.write_h5ad(tmp_path / "cells.h5ad")
    backed = anndata.read_h5ad(tmp_path / "cells.h5ad", backed="r")
    options = {"columns": ["f", "b", "c"], "method": "spearman"}
    covariance = GraphicalModel(backed, **options).sample_covariance
    backed.file.close()
    np.testing.assert_allclose(covariance, GraphicalModel(cells, **options).sample_covariance)


def test_invalid_layer_or_ambiguous_name_is_refused(data, cells):
    with pytest.raises(ValueError, match=r"layers, \['log'\]; got 'counts'"):
        GraphicalModel(cells, layer="counts")
    with pytest.raises(ValueError, match="layer requires AnnData"):
        GraphicalModel(data, layer="log")
    cells.obs["a"] = 1.0
    with pytest.raises(ValueError, match="'a', which is in both var_names and obs"):
        GraphicalModel(cells, layer="log", covariates="a")


@pytest.fixture
def assert_refused_early(monkeypatch):
    """A check that a call raises TooLargeError under a limit of 16 GB, having used under 50 MB."""
    monkeypatch.setattr(memory, "get_memory_limit", lambda: 16e9)

    def check_call(call, message):
        tracemalloc.start()
        try:
            with pytest.raises(gs.TooLargeError, match=message):
                call()
            assert tracemalloc.get_traced_memory()[1] < 50e6
        finally:
            tracemalloc.stop()

    return check_call


def wrap_in_anndata(matrix):
    return pytest.importorskip("anndata").AnnData(matrix)


@pytest.mark.parametrize("convert", [sparse.coo_array, sparse.csc_matrix, wrap_in_anndata])
def test_large_sparse_table_is_refused_unless_columns_are_selected(
    rng, assert_refused_early, convert
):
    values = rng.standard_normal((100_000, 3))
    matrix = sparse.csr_matrix(values)
    matrix.resize(100_000, 20_000)
    table = convert(matrix)
    message = "100,000 rows and 20,000 columns needs about 64.0 GB"
    assert_refused_early(lambda: GraphicalModel(table), message)
    assert_refused_early(lambda: gs.JointModel(table, by=np.arange(100_000) % 2), message)
    columns = getattr(table, "var_names", np.arange(3))[[2, 0]]
    model = GraphicalModel(table, columns=columns)
    np.testing.assert_allclose(model.sample_covariance, np.cov(values[:, [2, 0]].T, ddof=0))


def test_covariate_with_many_levels_is_refused(rng, assert_refused_early):
    values = rng.standard_normal((40_000, 2))
    subjects = pd.Categorical(np.arange(40_000) % 20_000)
    message = "at most 5,000 levels.* has 20,000"
    assert_refused_early(lambda: GraphicalModel(values, covariates=subjects), message)


def test_many_levels_are_fitted_without_dummies_and_refused_where_needed(rng, assert_refused_early):
    values = rng.standard_normal((200_000, 2))
    subjects = pd.Categorical(np.arange(200_000) % 4000)
    fit = GraphicalModel(values, covariates=subjects, serial=False).fit(0)
    residuals = values - np.tile(values.reshape(50, 4000, 2).mean(axis=0), (50, 1))
    assert fit.partial_correlation.iloc[0, 1] == pytest.approx(np.corrcoef(residuals.T)[0, 1])
    assert_refused_early(fit.inference, "4,000 levels .* GB")


def test_too_many_groups_are_refused(rng, monkeypatch):
    monkeypatch.setattr(memory, "get_memory_limit", lambda: 3e8)
    with pytest.raises(gs.TooLargeError, match="400 variables in 300 groups"):
        gs.JointModel(rng.standard_normal((1500, 400)), by=np.arange(1500) % 300)
