"""The alignment of per-row arguments with the rows of the data."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import glassostat as gs


@pytest.fixture
def shuffled_data(rng):
    """Columns that are independent given `covariate`, in rows with shuffled labels."""
    covariate = rng.standard_normal((300, 1))
    observations = pd.DataFrame(covariate + rng.standard_normal((300, 6)))
    table = observations.assign(covariate=covariate, cluster=np.arange(300) // 10)
    return table.sample(frac=1, random_state=0)


def use_as_covariates(data, covariate, clusters):
    return gs.GraphicalModel(data, covariates=covariate).sample_covariance


def use_as_new_covariates(data, covariate, clusters):
    return gs.GraphicalModel(data, covariates=covariate).fit().score(data, covariates=covariate)


def use_as_comparison_groups(data, covariate, clusters):
    return gs.compare(data, covariate > 0, n_permutations=3).statistic


def use_as_bootstrap_clusters(data, covariate, clusters):
    return gs.GraphicalModel(data).fit(0.1).bootstrap(3, clusters=clusters).edges["std"]


def use_as_cv_groups(data, covariate, clusters):
    return gs.GraphicalModel(data).fit(gs.CV(groups=clusters)).selection.table


@pytest.mark.parametrize(
    "compute_result",
    [
        use_as_covariates,
        use_as_new_covariates,
        use_as_comparison_groups,
        use_as_bootstrap_clusters,
        use_as_cv_groups,
    ],
)
def test_rows_align_by_label_only_if_both_arguments_have_labels(shuffled_data, compute_result):
    table = shuffled_data.iloc[:, :6]
    covariate = shuffled_data["covariate"]
    clusters = shuffled_data["cluster"]
    expected = compute_result(table.to_numpy(), covariate.to_numpy(), clusters.to_numpy())
    for arguments in (
        (table.to_numpy(), covariate, clusters),
        (table, covariate.to_numpy(), clusters.to_numpy()),
        (table, covariate.sort_index(), clusters.sort_index()),
        (pl.DataFrame(table.to_numpy()), covariate, clusters),
    ):
        np.testing.assert_allclose(compute_result(*arguments), expected, atol=1e-9)
    with pytest.raises(ValueError, match=r"row labels of .* pass an array"):
        compute_result(table, covariate.rename(str), clusters.rename(str))
