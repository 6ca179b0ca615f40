"""What every covariance method and every estimator must do.

The methods include the one that docs/architecture.md adds as its example.
"""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal, multivariate_t

import glassostat as gs
from glassostat._covariance.methods import Feature
from glassostat._covariance.registry import METHODS
from glassostat._data.design import SamplingDesign
from glassostat._models.factory import RULES
from glassostat._storage.schema import SCHEMA_BY_CLASS, SCHEMA_BY_TAG
from tests.helpers import REPOSITORY_ROOT, build_chain_edges, get_edge_set

METHOD_NAMES = [*METHODS, "log"]
ROBUST_METHODS = ("student_t", "cellwise")
ESTIMATORS = {
    **{name: lambda model, name=name: model.fit(name) for name in RULES},
    "lasso": lambda model: model.fit(0.2),
    "refit": lambda model: model.fit(0.2).refit(),
    "pruned refit": lambda model: model.fit(0.05).refit(prune=True),
    # Its gap bounds only each block's gain, so its entries need a smaller one to be as accurate.
    "factor search": lambda model: model.fit(hidden="auto", tol=1e-11),
    "factor lasso": lambda model: model.fit(0.1, hidden_penalty=0.5),
    "neighborhoods": lambda model: model.neighborhoods(0.2),
}


@pytest.fixture(autouse=True)
def register_documented_method(monkeypatch):
    page = (REPOSITORY_ROOT / "docs" / "architecture.md").read_text("utf-8")
    namespace = {"__name__": __name__}
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], namespace)
    monkeypatch.setitem(METHODS, "log", namespace["Log"]())
    for schema in namespace["SCHEMAS"]:
        monkeypatch.setitem(SCHEMA_BY_TAG, schema.tag, schema)
        monkeypatch.setitem(SCHEMA_BY_CLASS, schema.record_class, schema)


@pytest.fixture
def positive_data(data, method):
    """A mildly skewed chain, whose location and scale are far from those of its logarithm."""
    if method in ROBUST_METHODS:  # they would take the long tail of a skewed column for outliers
        return 50 + 10 * data
    return 50 * np.exp(data / 5)


def require_feature(method, feature):
    if feature not in METHODS[method].supports:
        pytest.skip(f"{method} does not support {feature}")


def require_columnwise_transform(method):
    if method == "counts":
        pytest.skip("counts has a row effect; tests/covariance/test_counts.py has its oracles")


@pytest.mark.parametrize("method", METHOD_NAMES)
class TestMethod:
    def test_default_fit_finds_the_chain(self, method, positive_data):
        original = positive_data.copy()
        fit = gs.GraphicalModel(positive_data, method=method).fit()
        assert get_edge_set(fit) == build_chain_edges(positive_data)
        pd.testing.assert_frame_equal(positive_data, original)

    def test_margins_standardize_and_restore_the_rows(self, method, positive_data):
        require_columnwise_transform(method)
        estimator_input = gs.GraphicalModel(positive_data, method=method).state.estimator_input
        observations = estimator_input.observations
        scores = estimator_input.margins.standardize_rows(observations, clip_outliers=False)
        # A latent method's transform interpolates the normal scores, whose mean is exactly 0.
        # A robust method's location is not exactly the mean.
        mean_tol = 0.01 if METHODS[method].is_latent else 1e-9
        mean_tol = 0.02 if method in ROBUST_METHODS else mean_tol
        np.testing.assert_allclose(scores.mean(axis=0), 0, atol=mean_tol)
        correlation = estimator_input.covariance.correlation.to_dense()
        np.testing.assert_allclose(scores.T @ scores / len(scores), correlation, atol=0.06)
        restored = estimator_input.margins.restore_rows(scores, observations.regressors)
        np.testing.assert_allclose(restored, positive_data)

    def test_score_is_the_density_of_the_transformed_rows(self, method, positive_data):
        require_columnwise_transform(method)
        require_feature(method, Feature.DENSITY)
        fit = gs.GraphicalModel(positive_data[:300], method=method).fit()
        transform = fit.state.estimator_input.margins.transform
        values = positive_data[300:].to_numpy()
        location = fit.location
        covariance = fit.covariance
        if METHODS[method].keeps_units:
            scale = positive_data[:300].std(ddof=0)
            location = np.zeros(len(scale))
            covariance = covariance / np.outer(scale, scale)
        distribution = multivariate_normal(location, covariance)
        if tails := fit.state.estimator_input.covariance.tails:
            distribution = multivariate_t(location, tails.scatter_ratio * covariance, tails.df)
        expected = distribution.logpdf(transform.apply(values))
        slopes = (transform.apply(values + 1e-5) - transform.apply(values - 1e-5)) / 2e-5
        expected += np.log(slopes).sum(axis=1)
        np.testing.assert_allclose(fit.score_samples(positive_data[300:]), expected, rtol=1e-7)

    def test_predict_imputes_in_the_units_of_the_data(self, method, positive_data):
        fit = gs.GraphicalModel(positive_data[:300], method=method).fit()
        test_rows = positive_data[300:]
        imputed, deviations = fit.predict(test_rows.assign(d=np.nan), return_std=True)
        pd.testing.assert_frame_equal(imputed.drop(columns="d"), test_rows.drop(columns="d"))
        error = np.sqrt(np.mean((imputed["d"] - test_rows["d"]) ** 2))
        assert error < 0.9 * test_rows["d"].std()
        assert deviations["d"].mean() == pytest.approx(error, rel=0.25)

    def test_sample_has_the_fitted_distribution(self, method, positive_data):
        require_columnwise_transform(method)
        fit = gs.GraphicalModel(positive_data, method=method).fit()
        sample = fit.sample(5000, seed=0)
        np.testing.assert_allclose(sample.mean(), positive_data.mean(), rtol=0.02)
        np.testing.assert_allclose(sample.std(), positive_data.std(), rtol=0.06)
        np.testing.assert_allclose(np.diag(sample.corr(), 1), 0.5, atol=0.12)

    def test_cross_validation_scores_held_out_rows_on_the_fitted_scale(
        self, method, data, positive_data
    ):
        loss = gs.GraphicalModel(positive_data, method=method).fit("cv").selection.table["loss"]
        gaussian_loss = gs.GraphicalModel(data).fit("cv").selection.table["loss"]
        assert loss.min() == pytest.approx(gaussian_loss.min(), abs=0.3)

    @pytest.mark.parametrize("include_rows", [False, True])
    def test_saved_fit_predicts_and_samples_the_same(
        self, method, positive_data, tmp_path, include_rows
    ):
        fit = gs.GraphicalModel(positive_data, method=method).fit()
        fit.save(tmp_path / "fit", data=include_rows)
        loaded = gs.load(tmp_path / "fit")
        pd.testing.assert_frame_equal(loaded.fitted(positive_data), fit.fitted(positive_data))
        pd.testing.assert_frame_equal(loaded.sample(5, seed=0), fit.sample(5, seed=0))

    @pytest.mark.parametrize("feature", [Feature.COVARIATES, Feature.EM, Feature.WEIGHTS])
    def test_option_works_or_is_refused_by_name(self, method, positive_data, rng, feature):
        options = {
            Feature.COVARIATES: {"covariates": rng.random(400)},
            Feature.EM: {"missing": "em"},
            Feature.WEIGHTS: {"weights": 1 + rng.random(400)},
        }[feature]
        incomplete = positive_data.mask(rng.random(positive_data.shape) < 0.02)
        if feature in METHODS[method].supports:
            fit = gs.GraphicalModel(incomplete, method=method, **options).fit()
            assert get_edge_set(fit) >= build_chain_edges(positive_data)
        else:
            with pytest.raises(ValueError, match=f"works with .*, not '{method}'"):
                gs.GraphicalModel(incomplete, method=method, **options)


def test_documented_log_method_equals_pearson_on_logarithms(data):
    log_fit = gs.GraphicalModel(np.exp(data), method="log").fit("cv")
    fit = gs.GraphicalModel(data).fit("cv")
    pd.testing.assert_frame_equal(log_fit.selection.table, fit.selection.table, atol=1e-5)
    expected_score = fit.score(data) - data.sum(axis=1).mean()
    assert log_fit.score(np.exp(data)) == pytest.approx(expected_score)
    np.testing.assert_allclose(np.log(log_fit.sample(5, seed=0)), fit.sample(5, seed=0), atol=1e-5)
    np.testing.assert_allclose(np.log(log_fit.fitted()), fit.fitted(), atol=1e-5)


@pytest.mark.parametrize("estimate", ESTIMATORS.values(), ids=ESTIMATORS)
class TestEstimator:
    def test_tables_and_graph_describe_one_network(self, estimate, data):
        result = estimate(gs.GraphicalModel(data))
        assert isinstance(result, gs.NetworkResult)
        assert get_edge_set(result) >= build_chain_edges(data)
        assert result.n_edges == len(result.edges) == result.graph.number_of_edges()
        strengths = dict(result.graph.degree(weight="weight"))
        assert result.centrality()["strength"].to_dict() == pytest.approx(strengths)
        assert result.communities().index.equals(data.columns)

    def test_result_plots_and_summarizes(self, estimate, data):
        result = estimate(gs.GraphicalModel(data))
        drawn_edges = result.plot().collections[0]
        assert len(drawn_edges.get_segments()) == result.n_edges
        assert result.plot_matrix().images
        assert result.plot_centrality().has_data()
        assert result.edges["source"][0] in result.summary().as_html()

    def test_resample_of_the_same_rows_reproduces_the_result(self, estimate, data, monkeypatch):
        result = estimate(gs.GraphicalModel(data))
        monkeypatch.setattr(SamplingDesign, "draw_resample", lambda self, rng: self.row_indices)
        bootstrap = result.bootstrap(1, statistic=lambda resample: resample.n_edges)
        weights = bootstrap.edges[result.state.network.weight_name]
        np.testing.assert_allclose(bootstrap.edges["mean"], weights, atol=1e-6)
        assert bootstrap.statistic["statistic"].tolist() == [result.n_edges]
        centrality = bootstrap.centrality
        np.testing.assert_allclose(centrality["mean"], centrality["estimate"], atol=1e-4)
        assert bootstrap.plot().has_data()

    def test_case_dropping_keeps_the_edges(self, estimate, data):
        assert estimate(gs.GraphicalModel(data)).case_dropping(2).table["edges"].min() > 0.9

    @pytest.mark.parametrize("include_rows", [False, True])
    def test_saved_result_loads_the_same(self, estimate, data, tmp_path, include_rows):
        result = estimate(gs.GraphicalModel(data))
        result.save(tmp_path / "result", data=include_rows)
        loaded = gs.load(tmp_path / "result")
        assert type(loaded) is type(result)
        pd.testing.assert_frame_equal(loaded.edges, result.edges, check_exact=True)
        assert str(loaded.summary()) == str(result.summary())

    def test_estimator_holds_no_data(self, estimate, data):
        estimator = estimate(gs.GraphicalModel(data)).state.estimate.estimator
        assert len(pickle.dumps(estimator)) < 1000
