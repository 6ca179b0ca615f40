"""Resamples on which the covariance estimate has a zero divisor."""

import numpy as np
import pandas as pd
import pytest

import glassostat as gs

pytestmark = pytest.mark.filterwarnings("ignore::glassostat.DataWarning")


def test_resample_without_any_value_of_an_adjusted_ordinal_column_is_fitted(data):
    table = data.iloc[:30, :3].round()
    table.loc[3:, "a"] = np.nan
    table.loc[:2, "a"] = [0, 1, 2]
    model = gs.GraphicalModel(table, method="polychoric", covariates=data.loc[:29, ["h"]])
    bootstrap = model.fit(0.1).bootstrap(40)
    assert bootstrap.n_failed == 0
    assert np.isfinite(bootstrap.edges["std"]).all()


def test_covariates_of_full_rank_with_missing_values_are_refused(data):
    table = data.iloc[:3, :2].copy()
    table.loc[0, "a"] = np.nan
    covariates = pd.DataFrame(np.eye(3), columns=list("uvw"))
    with pytest.raises(ValueError, match="covariates have rank 3"):
        gs.GraphicalModel(table, covariates=covariates, center=False)
