"""The columns of new rows are matched to the fitted ones, and coded as those were."""

import numpy as np
import pandas as pd
import pytest

from glassostat import GraphicalModel


@pytest.fixture
def numbered(data):
    """Columns with the labels 0 to 7, whose means differ."""
    return data.set_axis(pd.RangeIndex(8), axis=1) + 10 * np.arange(8)


@pytest.mark.parametrize("names", [[4, 2, 0], [2, 0, 1], [0, 1, 2]])
def test_integer_labels_match_by_label_and_arrays_by_position(numbered, names):
    fit = GraphicalModel(numbered[names]).fit(0.1)
    for new_rows in (
        numbered[sorted(names)],
        numbered[names[::-1]],
        numbered,
        numbered.rename(columns=str),
        numbered[names].to_numpy(),
    ):
        assert fit.score(new_rows) == pytest.approx(fit.llf / 400)
    assert fit.score(numbered.loc[0, names[::-1]]) == pytest.approx(fit.score_samples()[0])


@pytest.mark.parametrize(
    ("convert", "column_count"), [(np.asarray, 3), (np.asarray, 5), (pd.DataFrame, 5)]
)
def test_selected_columns_are_found_in_table_of_fitted_layout(numbered, column_count, convert):
    values = numbered.to_numpy()[:, :column_count]
    fit = GraphicalModel(convert(values), columns=[2, 0, 1]).fit(0.1)
    for new_rows in (values, pd.DataFrame(values), numbered[[1, 2, 0]]):
        assert fit.score(new_rows) == pytest.approx(fit.llf / 400)


def test_unmatched_columns_are_refused(numbered):
    fit = GraphicalModel(numbered[[4, 2, 0]]).fit(0.1)
    with pytest.raises(ValueError, match=r"missing the fitted columns 4\."):
        fit.score(numbered[[0, 1, 2]])
    with pytest.raises(ValueError, match="must have the 3 fitted columns 4, 2, 0, in order; got 8"):
        fit.score(numbered.to_numpy())


def test_covariates_match_by_label_and_arrays_by_position(numbered):
    variables = numbered[[5, 6, 7]]
    fit = GraphicalModel(variables, covariates=numbered[[1, 0]]).fit(0.1)
    for covariates in (numbered[[0, 1]], numbered[[1, 0]].to_numpy()):
        assert fit.score(variables, covariates=covariates) == pytest.approx(fit.score(numbered))
    with pytest.raises(ValueError, match=r"covariates are \[1, 0\], not \[0, 2\]"):
        fit.score(variables, covariates=numbered[[0, 2]])
    with pytest.raises(ValueError, match="has the covariates 1, 0"):
        fit.score(variables.to_numpy())


def test_numeric_column_is_read_by_value_from_categories(data):
    ratings = (data * 2).round()
    fit = GraphicalModel(ratings).fit(0.1)
    categories = ratings.astype(pd.CategoricalDtype(np.unique(ratings), ordered=True))
    assert fit.score(categories) == pytest.approx(fit.score(ratings))


def test_time_differences_and_plain_numbers_are_not_interchanged(data):
    days = data.assign(h=data.h * 100)
    durations = data.assign(h=pd.to_timedelta(days.h, "D"))
    for options in ({}, {"covariates": "h"}):
        with pytest.raises(TypeError, match="'h' was not fitted as time differences"):
            GraphicalModel(days, **options).fit(0.1).score(durations)
    with pytest.raises(TypeError, match="'h' was fitted as time differences"):
        GraphicalModel(durations, covariates="h").fit(0.1).score(days)
    with pytest.raises(TypeError, match="no coding for 'h'"):
        GraphicalModel.from_covariance(days.cov()).fit(0.1).score(durations)
    fit = GraphicalModel(durations).fit(0.1)
    assert fit.score(fit.predict()) == pytest.approx(fit.score(durations))


def test_array_is_read_by_position_for_a_frame_with_default_labels(data):
    frame = pd.DataFrame(data.to_numpy()[:, :3] * [1, 2, 3])
    fit = GraphicalModel(frame, columns=[2, 0, 1]).fit(0.1)
    assert fit.score(frame[[2, 0, 1]].to_numpy()) == fit.score(frame)
