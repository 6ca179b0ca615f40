"""Conversion between R and Python objects. The R package's own tests are in r_bridge/tests."""

import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import TimeSeriesSplit

import glassostat as gs
from glassostat import r
from glassostat._r_bridge.conversion import to_python
from glassostat._r_bridge.r_serialization import deserialize_vector, serialize_vector
from glassostat._r_bridge.results import convert_result
from glassostat._utils.embedded_r import import_robjects
from glassostat._utils.language import use_language

DATA_FRAME_SCRIPT = """
set.seed(1)
z <- matrix(rnorm(1200), 300) + rnorm(300)
x <- data.frame(
  z[, 1], as.integer(round(3 * z[, 2])), z[, 3] > 0,
  cut(z[, 4], c(-Inf, -1, 1, Inf), c("low", "mid", "high"), ordered_result = TRUE)
)
names(x) <- c("gr\\u00f6\\u00dfe", "count", "\\u662f", "a b")
for (j in 1:4) x[j * 1:5, j] <- NA
x
"""


def evaluate_in_r(code):
    return import_robjects().r(code)


def test_missing_rpy2_raises_with_installation_advice(data, monkeypatch):
    monkeypatch.setitem(sys.modules, "rpy2.robjects", None)
    fit = gs.GraphicalModel(data).fit(0.1)
    for call in (lambda: r.to_r(fit), lambda: r.dataset("bfi", "psych"), lambda: fit.verify("r")):
        with pytest.raises(ImportError, match="install R"):
            call()


@pytest.mark.r("rpy2")
def test_data_frame_round_trip_preserves_na_factors_and_names():
    original = evaluate_in_r(DATA_FRAME_SCRIPT)
    frame = r.from_r(original)
    assert list(frame) == ["größe", "count", "是", "a b"]
    assert list(map(str, frame.dtypes)) == ["float64", "Int32", "boolean", "category"]
    assert frame.isna().sum().tolist() == [5] * 4
    assert frame["a b"].cat.ordered
    assert list(frame["a b"].cat.categories) == ["low", "mid", "high"]
    assert evaluate_in_r("identical")(r.to_r(frame), original)[0]


@pytest.mark.r("rpy2", "haven")
def test_spss_user_missing_values_become_missing():
    original = evaluate_in_r("""data.frame(
      value = haven::labelled_spss(c(1, -99, 3, NA), c(refused = -99), na_values = -99),
      range = haven::labelled_spss(c(1, 97, 3, 1e6), na_range = c(97, Inf)),
      both = haven::labelled_spss(c(1L, 9L, 3L, -2L), na_values = 9L, na_range = c(-3L, -1L)),
      text = haven::labelled_spss(c("a", "?", "c", NA), na_values = "?")
    )""")
    frame = r.from_r(original)
    assert frame.isna().to_numpy().tolist() == [[False] * 4, [True] * 4] * 2
    assert frame.iloc[2].tolist() == [3, 3, 3, "c"]
    np.testing.assert_array_equal(r.from_r(original[0]), [1, np.nan, 3, np.nan])


@pytest.mark.r("rpy2", "psych")
def test_matrices_dates_strings_and_datasets_convert_from_r():
    matrix = r.from_r(
        evaluate_in_r('matrix(c(1:5, NA), 2, dimnames = list(c("u", "v"), c("a", "b", "c")))')
    )
    pd.testing.assert_frame_equal(
        matrix, pd.DataFrame([[1, 3, 5], [2, 4, np.nan]], ["u", "v"], list("abc"), float)
    )
    assert r.from_r(evaluate_in_r('as.Date("2020-03-04")')) == pd.Timestamp("2020-03-04")
    assert r.from_r(evaluate_in_r('iconv("\\u00e9", "UTF-8", "latin1")')) == "é"
    assert r.dataset("bfi", "psych").iloc[:, :25].dropna().shape == (2436, 25)
    assert r.dataset("ChickWeight", "datasets").shape == (578, 4)
    with pytest.raises(ValueError, match="no data set 'nothing'"):
        r.dataset("nothing", "psych")


@pytest.mark.r("rpy2")
@pytest.mark.parametrize(
    "penalty", [0.1, "auto", gs.CV(TimeSeriesSplit(3)), gs.CV(3, np.arange(400) % 9)], ids=repr
)
def test_fit_survives_round_trip_through_r(data, penalty):
    model = gs.GraphicalModel(
        data.assign(a=data.a[3:], z=["u", "v"] * 200), covariates="z", missing="drop"
    )
    fit = model.fit(penalty)
    restored_fit = r.from_r(r.to_r(fit))
    assert str(restored_fit.summary()) == str(fit.summary())
    pd.testing.assert_frame_equal(restored_fit.bootstrap(3).edges, fit.bootstrap(3).edges)


@pytest.mark.r("rpy2")
@pytest.mark.parametrize("method", ["pearson", "polychoric"])
def test_r_package_result_is_identical_to_converted_fit(method, run_with_r_package):
    observations = r.from_r(evaluate_in_r(DATA_FRAME_SCRIPT)).set_axis(range(1, 301))
    fit = gs.GraphicalModel(observations, method=method).fit()
    code = f"identical(c(glassostat({{ {DATA_FRAME_SCRIPT} }}, method = method)), c(expected))"
    assert fit.n_edges > 3
    with use_language("r"):
        expected = convert_result(fit)
    assert run_with_r_package(code, method=method, expected=expected) is True


@pytest.mark.parametrize("penalty", ["auto", 0.1, 1])
def test_fit_for_r_has_the_public_tables(data, penalty):
    fit = gs.GraphicalModel(data).fit(penalty)
    fields = to_python(deserialize_vector(serialize_vector(convert_result(fit))))
    for name in ("edges", "precision", "covariance", "partial_correlation"):
        pd.testing.assert_frame_equal(fields[name], getattr(fit, name), check_dtype=False)
    assert fields["location"].to_dict() == fit.location.to_dict()
    assert fields["summary"]["latex"] == fit.summary().as_latex()
    if fit.selection:
        pd.testing.assert_frame_equal(fields["selection"]["table"], fit.selection.table)


def test_fit_for_r_builds_no_data_frame(data, monkeypatch):
    fit = gs.GraphicalModel(data).fit()
    for pandas_class in (pd.DataFrame, pd.Series):
        monkeypatch.setattr(
            pandas_class, "__init__", lambda *_, **__: pytest.fail("pandas is slow")
        )
    assert "edges" in convert_result(fit).attributes["names"].items
