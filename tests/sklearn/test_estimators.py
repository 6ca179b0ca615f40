"""The scikit-learn estimators."""

import importlib.util
import subprocess
import sys
import warnings

import numpy as np
import pytest
import sklearn.covariance
import sklearn.exceptions
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_limits

import glassostat as gs
from glassostat._solvers.driver import PathSolver
from glassostat.sklearn import GraphicalLasso, GraphicalLassoCV, graphical_lasso

PATCHED_PYTEST_SCRIPT = """
import sys

import pytest
import sklearn.covariance

import glassostat.sklearn

for name in glassostat.sklearn.__all__:
    setattr(sklearn.covariance, name, getattr(glassostat.sklearn, name))
sys.exit(pytest.main(["-q", "-p", "no:cacheprovider", "-c", "", *sys.argv[1:]]))
"""


# The checks use sorted and skewed inputs, which correctly cause a DataWarning.
@pytest.mark.filterwarnings("ignore::glassostat.DataWarning")
@parametrize_with_checks(
    [GraphicalLasso(), GraphicalLasso(0.1, missing="raise"), GraphicalLassoCV()]
)
def test_estimators_pass_sklearn_checks(estimator, check):
    check(estimator)


def test_graphical_lasso_matches_converged_sklearn(data):
    data = data * np.linspace(1, 2, 8) + 3
    estimator = GraphicalLasso(0.1).fit(data)
    reference = sklearn.covariance.GraphicalLasso(0.1, tol=1e-10, enet_tol=1e-12).fit(data)
    for name in ("precision_", "covariance_", "location_"):
        np.testing.assert_allclose(getattr(estimator, name), getattr(reference, name), atol=1e-6)
    np.testing.assert_allclose(estimator.mahalanobis(data), reference.mahalanobis(data), rtol=1e-5)
    assert estimator.score(data[:50]) == pytest.approx(reference.score(data[:50]))
    assert estimator.error_norm(np.eye(8)) == pytest.approx(reference.error_norm(np.eye(8)))
    assert estimator.costs_[-1][0] == pytest.approx(reference.costs_[-1][0])
    assert list(estimator.result_.precision) == list(estimator.feature_names_in_) == list(data)


def test_estimator_works_in_pipeline_and_grid_search(data):
    pipeline = make_pipeline(StandardScaler(), GraphicalLasso())
    search = GridSearchCV(pipeline, {"graphicallasso__penalty": [0.9, 0.02, 0.5]}).fit(data)
    assert search.best_params_ == {"graphicallasso__penalty": 0.02}


def test_sklearn_test_suite_passes_with_glassostat_estimators(tmp_path):
    test_module_path = importlib.util.find_spec(
        "sklearn.covariance.tests.test_graphical_lasso"
    ).origin
    command = [sys.executable, "-c", PATCHED_PYTEST_SCRIPT, test_module_path]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout


def test_alpha_applies_to_covariance_and_penalty_to_correlation(data):
    _, precision = graphical_lasso(np.array([[9, 4], [4, 9]]), 1)
    assert precision[0, 1] == pytest.approx(-3 / 72)
    model = gs.GraphicalModel(data * 3)
    for estimator, penalty in (
        (GraphicalLasso(penalty=0.2), 0.2),
        (GraphicalLasso(penalty="ebic"), "ebic"),
    ):
        np.testing.assert_array_equal(
            estimator.fit(data * 3).precision_, model.fit(penalty).precision
        )
    with pytest.raises(TypeError, match="Pass a rule as penalty"):
        GraphicalLasso("ebic").fit(data)
    with pytest.raises(ValueError, match="not both"):
        GraphicalLasso(0.1, penalty=0.1).fit(data)


@pytest.mark.parametrize("options", [{}, {"alphas": [0.3, 0.02, 0.1], "cv": 3}])
def test_cv_grid_and_scores_match_sklearn(data, options):
    data = data * np.linspace(1, 2, 8) + 3
    with warnings.catch_warnings(action="ignore"):
        reference = sklearn.covariance.GraphicalLassoCV(
            **options, tol=1e-9, enet_tol=1e-11, max_iter=1000
        )
        reference.fit(data)
    estimator = GraphicalLassoCV(**options).fit(data)
    assert estimator.alpha_ == pytest.approx(reference.alpha_)
    assert list(estimator.cv_results_) == list(reference.cv_results_)
    for name, values in reference.cv_results_.items():  # folds are solved to a gap of 1e-6 · p
        np.testing.assert_allclose(estimator.cv_results_[name], values, atol=1e-3)


@pytest.mark.filterwarnings("ignore::glassostat.DataWarning")
@pytest.mark.parametrize("row_count", [8, 12])
def test_cv_scores_alpha_zero_as_minus_infinity_if_a_fold_is_singular(row_count):
    rows = np.random.default_rng(0).standard_normal((row_count, 10))
    scores = GraphicalLassoCV().fit(rows).cv_results_["mean_test_score"]
    assert scores[-1] == -np.inf
    assert np.isfinite(scores[:-1]).all()


@pytest.mark.parametrize("category", [sklearn.exceptions.ConvergenceWarning, gs.ConvergenceWarning])
def test_convergence_warning_matches_both_packages_categories(data, category):
    with pytest.warns(category, match="did not converge"):
        GraphicalLasso(0.001, max_iter=1, tol=1e-12).fit(data)


@pytest.mark.parametrize("estimator", [GraphicalLasso(0.1), GraphicalLassoCV()])
def test_nilearn_accepts_both_estimators(data, estimator):
    connectome = pytest.importorskip("nilearn.connectome")
    subjects = np.split(data.to_numpy(), 2)
    measure = connectome.ConnectivityMeasure(estimator, "partial correlation")
    for connectivity, observations in zip(measure.fit_transform(subjects), subjects, strict=True):
        np.testing.assert_allclose(
            connectivity, estimator.fit(observations).result_.partial_correlation, atol=1e-6
        )


def test_rank_method_preserves_variances_and_mahalanobis_distances(data):
    observations = (data * np.arange(1, 9) + 5).to_numpy()
    rank_based = GraphicalLasso(0.0, method="nonparanormal").fit(observations)
    pearson = GraphicalLasso(0.0, method="pearson").fit(observations)
    np.testing.assert_allclose(np.diag(rank_based.covariance_), np.diag(pearson.covariance_))
    outliers = np.outer([14, 1e6], np.ones(8))
    centered = outliers - rank_based.location_
    expected = np.einsum("ij,jk,ik->i", centered, rank_based.precision_, centered)
    np.testing.assert_allclose(rank_based.mahalanobis(outliers), expected)
    np.testing.assert_allclose(
        rank_based.mahalanobis(outliers), pearson.mahalanobis(outliers), rtol=0.05
    )


def test_fitting_does_not_modify_the_warning_filters(data, monkeypatch):
    filters = warnings.filters
    filters_during_fit = []
    solve = PathSolver.solve

    def record_filters(self, penalty):
        filters_during_fit.append(warnings.filters)
        return solve(self, penalty)

    monkeypatch.setattr(PathSolver, "solve", record_filters)
    GraphicalLasso(0.1).fit(data)
    assert filters_during_fit[0] is filters  # `catch_warnings`, which is not thread-safe, copies it


def test_threaded_folds_give_the_same_scores(data, monkeypatch):
    expected = GraphicalLassoCV().fit(data).cv_results_
    monkeypatch.setattr("glassostat.sklearn._cv.MIN_THREADED_SIZE", 1)
    with threadpool_limits(2):
        np.testing.assert_equal(GraphicalLassoCV().fit(data).cv_results_, expected)
