"""Column types."""

import numpy as np
import pandas as pd
import pytest

import glassostat as gs
from glassostat import GraphicalModel
from tests.helpers import build_chain_edges, estimate_correlation, get_edge_set, get_summary_text


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (0.1, "constant: 'x'"),
        ([0.3, 0.1 + 0.2] * 200, "constant: 'x'"),
        ([1.0] + [np.nan] * 399, "constant: 'x'"),
        (np.nan, "no values: 'x'"),
        (None, "no values: 'x'"),
        ([-np.inf, *range(399)], "'x' must be finite; got -inf in row 0"),
        ("text", "'x' is not numeric: it contains 'text'"),
        (["2", "1,5"] * 200, "'x' is not numeric: it contains '1,5'"),
        ([1.5, "n/a"] * 200, "'x' is not numeric: it contains 'n/a'"),
        (pd.Timestamp("2020-01-02"), "'x' is not numeric: .*2020-01-02"),
        (
            pd.Categorical(["u", "v", "w", "w"] * 100),
            r"'x' must be .*'u', 'v', 'w'.* categories=\[lowest, \.\.\., highest\].* alphabetical",
        ),
        (pd.Categorical(["yes", ""] * 200), "'x' must be numeric, ordered or binary"),
        (["yes", "N/A"] * 200, "'x' is not numeric"),
        (["yes", "Yes "] * 200, "'x' is not numeric"),
        (["9", "10"] * 200, "'x' is not numeric"),
        (1j, "'x' is not numeric"),
    ],
)
def test_invalid_column_raises_error_naming_it(data, column, message):
    with pytest.raises((ValueError, TypeError), match=message):
        GraphicalModel(data.assign(x=column))


def test_ordered_categoricals_are_coded_in_category_order(data):
    category_codes = data.apply(lambda column: np.digitize(column, [-0.5, 0.5]))
    categoricals = category_codes.apply(
        lambda column: pd.Categorical.from_codes(column, ["low", "mid", "high"], ordered=True)
    )
    for method in ("pearson", "polychoric"):
        np.testing.assert_allclose(
            estimate_correlation(categoricals, method=method),
            estimate_correlation(category_codes, method=method),
        )
    fit = gs.GraphicalModel(categoricals, method="pearson").fit()
    assert fit.score(categoricals.astype(str)) == pytest.approx(fit.llf / 400)


def test_nullable_booleans_match_floats(data):
    indicators = (data > 0).astype(float).mask(data > 2)
    expected = gs.GraphicalModel(indicators).sample_covariance
    pd.testing.assert_frame_equal(
        gs.GraphicalModel(indicators.astype("boolean")).sample_covariance, expected
    )


def test_tiny_scale_raises_only_near_underflow(data):
    with pytest.raises(ValueError, match=r"'a', .* would overflow.* Multiply"):
        gs.GraphicalModel(data * 1e-155)
    assert get_edge_set(gs.GraphicalModel(data * 1e-130).fit()) == build_chain_edges("abcdefgh")


@pytest.mark.parametrize(
    ("dtype", "positive_level"),
    [
        (object, "Yes"),
        ("string", "Yes"),
        (pd.CategoricalDtype(["Yes", "no"]), "no"),
        (pd.CategoricalDtype(["no", "unused", "Yes"]), "Yes"),
    ],
)
def test_two_levels_are_coded_as_indicator(data, dtype, positive_level):
    answers = pd.Series(np.where(data.a > 0, "Yes", "no")).mask(data.b > 2)
    table = data.assign(a=answers.astype(dtype))
    indicators = data.assign(a=(answers == positive_level).astype(float).mask(answers.isna()))
    fit = GraphicalModel(table).fit(0.1)
    expected = GraphicalModel(indicators).fit(0.1)
    pd.testing.assert_frame_equal(fit.precision, expected.precision)
    assert f"coded as 1 is '{positive_level}' in 'a'" in get_summary_text(fit)
    has_level = answers == "Yes"
    new_rows = data.assign(a=answers)[has_level].astype({"a": "category"})
    assert fit.score(new_rows) == pytest.approx(expected.score(indicators[has_level]))
    with pytest.raises(ValueError, match="'a' has the new level 'maybe'"):
        fit.score(data.assign(a="maybe"))
    predicted = GraphicalModel(table, method="polychoric").fit(0.1).predict().a
    assert predicted[answers.notna()].tolist() == answers.dropna().tolist()
    assert predicted.notna().all()
