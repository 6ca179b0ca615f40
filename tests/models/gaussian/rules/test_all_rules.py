"""Properties that every penalty selection rule has."""

import numpy as np
import pytest

import glassostat as gs
from glassostat import GraphicalModel
from glassostat._solvers.driver import PathSolver
from tests.helpers import build_chain_edges, get_edge_set, get_summary_text

RULES = ["auto", "ebic", "cv", "stars", "rate"]


@pytest.mark.parametrize("rule", RULES)
def test_rules_respect_zero_and_infinite_penalty_weights(data, rule):
    model = gs.GraphicalModel(data, penalty_weights={("a", "b"): np.inf, ("a", "h"): 0})
    selected_edges = get_edge_set(model.fit(rule))
    assert ("a", "b") not in selected_edges
    assert ("a", "h") in selected_edges


@pytest.mark.parametrize("rule", [*RULES, gs.EBIC(refit=True)], ids=str)
@pytest.mark.parametrize(("n", "p"), [(20, 40), (4, 12), (30, 1), (30, 2)])
def test_rules_converge_with_few_rows_or_columns(rule, n, p):
    assert gs.GraphicalModel(gs.simulate.chain(p, 0.7).sample(n, seed=0)).fit(rule).converged


@pytest.mark.parametrize("rule", ["auto", "ebic", "cv", "stars"])
def test_selected_penalty_scales_with_unstandardized_data(data, rule):
    unscaled = gs.GraphicalModel(data, standardize=False).fit(rule)
    scaled = gs.GraphicalModel(data * 1e4, standardize=False).fit(rule)
    assert scaled.penalty == pytest.approx(unscaled.penalty * 1e8)


@pytest.mark.parametrize("rule_class", [gs.CV, gs.StARS])
def test_selection_depends_on_seed_but_not_on_n_jobs(data, rule_class):
    model = gs.GraphicalModel(data)
    expected = model.fit(rule_class()).selection.table
    assert expected.equals(model.fit(rule_class(n_jobs=2)).selection.table)
    assert not expected.equals(model.fit(rule_class(seed=1)).selection.table)


@pytest.mark.parametrize("rule", ["auto", "ebic"])
def test_max_iter_does_not_affect_selection(rule):
    model = gs.GraphicalModel(gs.simulate.chain(30, 0.9).sample(300, seed=0))
    with pytest.warns(gs.ConvergenceWarning):
        unconverged_fit = model.fit(rule, max_iter=1)
    assert unconverged_fit.selection.table.equals(model.fit(rule).selection.table)


@pytest.mark.parametrize("rule", ["ebic", "cv", "stars"])
def test_selection_excludes_unconverged_penalties(data, monkeypatch, rule):
    original_solve = PathSolver.solve

    def solve_unconverged_at_low_penalties(self, penalty):
        solution = original_solve(self, penalty)
        return solution if penalty > 0.3 else solution._replace(duality_gap=1.0)

    monkeypatch.setattr(PathSolver, "solve", solve_unconverged_at_low_penalties)
    with pytest.warns(gs.ConvergenceWarning, match="search ended.*did not converge"):
        fit = gs.GraphicalModel(data).fit(gs.StARS(0.3) if rule == "stars" else rule)
    assert fit.selection.table["penalty"].min() > 0.3


@pytest.mark.parametrize("rule", ["auto", "ebic", "cv", "stars", "path"])
@pytest.mark.parametrize("cause", ["weight", "units"])
def test_path_continues_past_one_dominant_edge(rule, cause):
    observations = gs.simulate.chain(20, 0.5).sample(1000, 0)
    model = GraphicalModel(observations, penalty_weights={(0, 1): 1e-3})
    if cause == "units":
        model = GraphicalModel(
            observations * np.where(np.arange(20) < 2, 100, 1), standardize=False
        )
    fit = model.path()[-1] if rule == "path" else model.fit(rule)
    assert get_edge_set(fit) >= build_chain_edges(range(2, 20))


@pytest.mark.parametrize("rule", ["cv", "stars"])
def test_summary_names_column_constant_in_some_folds(data, rule):
    data["rare"] = np.arange(400) == 7
    fit = gs.GraphicalModel(data, method="spearman").fit(rule)
    assert "in some resamples: 'rare' (in " in get_summary_text(fit)
