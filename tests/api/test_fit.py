"""The attributes of a fit, and the result classes."""

import pickle

import numpy as np
import pytest
from scipy import stats

import glassostat as gs
from tests.helpers import build_chain_edges, compute_relative_difference, get_edge_set


def test_edge_table_graph_and_matrices_are_consistent(data):
    fit = gs.GraphicalModel(data * np.arange(1, 9)).fit(0.05)
    theta = fit.precision
    assert (fit.sparse_precision.toarray() == theta).all(axis=None)
    assert list(fit.edges) == ["source", "target", "partial_correlation", "precision"]
    assert fit.edges["partial_correlation"].abs().is_monotonic_decreasing
    assert len(fit.edges) == fit.graph.number_of_edges() == np.count_nonzero(np.triu(theta, 1))
    for source, target, partial, entry in fit.edges.itertuples(index=False):
        assert entry == theta.loc[source, target]
        assert partial == fit.partial_correlation.loc[target, source]
        assert partial == fit.graph[source][target]["partial_correlation"]
        assert partial == pytest.approx(
            -entry / np.sqrt(theta.loc[source, source] * theta.loc[target, target])
        )
    assert fit.penalized is fit
    assert fit.selection is None


def test_tied_edges_are_in_column_order():
    matrix = np.kron(np.eye(3), [[1, 0.5], [0.5, 1]])
    assert gs.GraphicalModel.from_covariance(matrix).fit(0).edges["source"].tolist() == [0, 2, 4]


@pytest.mark.parametrize(
    "options", [{}, {"standardize": False, "center": False}, {"penalize_diagonal": True}]
)
def test_likelihood_objective_and_score_match_definitions(data, options):
    data = data * np.arange(1, 9) + 0.3
    fit = gs.GraphicalModel(data, **options).fit(0.1)
    np.testing.assert_allclose(fit.location, data.mean() * options.get("center", True))
    density = stats.multivariate_normal(fit.location, fit.covariance)
    assert fit.llf == pytest.approx(density.logpdf(data).sum())
    assert fit.aic == pytest.approx(-2 * fit.llf + 2 * (fit.n_edges + 8))
    assert fit.bic == pytest.approx(-2 * fit.llf + np.log(400) * (fit.n_edges + 8))
    assert fit.score(data.iloc[:9, ::-1]) == pytest.approx(density.logpdf(data[:9]).mean())
    assert fit.score(data.to_numpy()) == pytest.approx(fit.llf / 400)

    scale = data.std(ddof=0).to_numpy() if options.get("standardize", True) else np.ones(8)
    theta = fit.precision.to_numpy() * np.outer(scale, scale)
    z = (data - fit.location) / scale
    l1_norm = np.abs(theta).sum() - np.trace(theta) * ("penalize_diagonal" not in options)
    objective = np.vdot(z.T @ z / 400, theta) - np.linalg.slogdet(theta)[1] + 0.1 * l1_norm
    assert fit.objective == pytest.approx(objective)


def test_results_survive_pickling(data):
    model = gs.GraphicalModel(data)
    fit = model.fit()
    for result in (fit, fit.bounds(), fit.bootstrap(5), fit.case_dropping(10)):
        assert str(pickle.loads(pickle.dumps(result)).summary()) == str(result.summary())
    assert pickle.loads(pickle.dumps(model.path())).table.equals(model.path().table)
    unpickled_fit = pickle.loads(pickle.dumps(fit))
    assert get_edge_set(unpickled_fit.refit(prune=True)) == build_chain_edges("abcdefgh")
    assert compute_relative_difference(unpickled_fit.precision, fit.precision) == 0


def test_result_classes_are_exported(data):
    fit = gs.GraphicalModel(data).fit()
    results = [fit.summary(), fit.selection, fit.verify(), fit.bounds(), fit.bootstrap(2)]
    results += [fit.case_dropping(2), fit.model.neighborhoods(0.1), fit.model.path([0.1])]
    for result in [*results, gs.compare(data, data.index % 2, n_permutations=2)]:
        assert getattr(gs, type(result).__name__) is type(result)
