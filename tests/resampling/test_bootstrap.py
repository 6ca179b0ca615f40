import numpy as np
import pytest

import glassostat as gs
from glassostat._data.design import SamplingDesign
from glassostat._utils.parallel import draw_task_seeds
from tests.helpers import get_summary_text


def draw_row_indices(row_count, seed):
    design = SamplingDesign(np.arange(row_count), row_count)
    return design.draw_resample(np.random.default_rng(seed))


def test_bootstrap_repeats_selection_and_refit_on_each_resample(data):
    bootstrap = gs.GraphicalModel(data).fit("ebic").refit(prune=True).bootstrap(12, seed=3)
    draws = []
    for seed in draw_task_seeds(3, 12):
        resample = data.iloc[draw_row_indices(400, seed)]
        draws.append(gs.GraphicalModel(resample).fit("ebic").refit(prune=True).partial_correlation)
    for edge in bootstrap.edges.itertuples():
        values = np.array([draw.loc[edge.source, edge.target] for draw in draws])
        assert edge.inclusion == np.mean(values != 0)
        assert edge.mean == pytest.approx(values.mean(), abs=1e-4)
        assert edge.spread_upper == pytest.approx(np.quantile(values, 0.975), abs=1e-4)
    assert "not confidence intervals" in get_summary_text(bootstrap)


def test_bootstrap_of_penalized_fit_uses_penalty_weights_from_rule(monkeypatch):
    observations = gs.simulate.random(20, 3, seed=0).sample(400, seed=0)
    observations.iloc[40:, :3] = np.nan
    fit = gs.GraphicalModel(observations).fit().penalized
    assert fit.n_edges < fit.model.fit(fit.penalty).n_edges
    monkeypatch.setattr(SamplingDesign, "draw_resample", lambda self, rng: self.row_indices)
    edges = fit.bootstrap(1).edges
    np.testing.assert_allclose(edges["mean"], edges["partial_correlation"], atol=1e-3)


def test_cluster_and_block_bootstraps_account_for_dependent_rows(data):
    repeated_data = data[:50].loc[np.repeat(range(50), 8)].reset_index(drop=True)
    fit = gs.GraphicalModel(repeated_data, serial=False).fit(0.1)

    def compute_mean_std(**options):
        return fit.bootstrap(100, **options).edges["std"][:5].mean()

    assert compute_mean_std(clusters=repeated_data.index // 8) > 2 * compute_mean_std()
    assert compute_mean_std(block_length=16) > 2 * compute_mean_std()


def test_bootstrap_handles_singular_resamples_and_constant_columns(data):
    observations = data[:7].assign(rare=[1, 0, 0, 0, 0, 0, 0])
    bootstrap = gs.GraphicalModel(observations).fit().bootstrap(40)
    expected_count = sum(0 not in draw_row_indices(7, seed) for seed in draw_task_seeds(0, 40))
    assert bootstrap.n_failed == 0
    assert bootstrap.constant["rare"] == expected_count > 0
    assert "'rare'" in str(bootstrap.summary())


def test_failed_resamples_are_counted_by_cause(data):
    with pytest.warns(gs.ConvergenceWarning, match="No optimum exists"):
        bootstrap = gs.GraphicalModel(data[:14]).fit(0).bootstrap(30)
    assert 0 < bootstrap.n_failed == sum(bootstrap.failures.values()) < 30
    assert "failed: No optimum exists" in str(bootstrap.summary())


def test_centrality_table_and_difference_tests_match_stored_draws(data):
    fit = gs.GraphicalModel(data).fit(0.05)
    communities = list("uuuuvvvv")
    bootstrap = fit.bootstrap(
        40,
        communities=communities,
        statistic=lambda resample_fit: resample_fit.centrality(communities),
    )
    table = bootstrap.centrality.set_index(["centrality", "variable"])
    np.testing.assert_allclose(table["mean"], bootstrap.statistic.mean()[table.index], atol=1e-12)
    estimates = fit.centrality(communities).unstack()
    np.testing.assert_allclose(table["estimate"], estimates[table.index])

    edge_draws = bootstrap.draws.pivot(index="resample", columns=["source", "target"]).fillna(0)
    edge_draws.columns = [f"{source} -- {target}" for _, source, target in edge_draws.columns]
    for quantity, draws in (("edges", edge_draws), ("closeness", bootstrap.statistic["closeness"])):
        differences = bootstrap.difference_test(quantity, level=0.9)
        assert 0 < differences["significant"].mean() < 1
        for row in differences.itertuples():
            lower, upper = np.quantile(draws[row.first] - draws[row.second], [0.05, 0.95])
            assert (row.lower, row.upper) == pytest.approx((lower, upper))
            assert row.significant == (lower * upper > 0)
    assert len(bootstrap.difference_test(top=4)) == 6


def test_bootstraps_of_same_fit_with_different_seeds_can_be_added(data):
    fit = gs.GraphicalModel(data).fit(0.1)
    first, second = (
        fit.bootstrap(count, seed=count, statistic=lambda resample_fit: resample_fit.n_edges)
        for count in (10, 30)
    )
    merged = first + second
    assert merged.n_resamples == 40
    edge_counts = merged.draws.groupby("resample").size()
    assert merged.statistic["statistic"].tolist() == edge_counts.tolist()
    np.testing.assert_allclose(
        merged.centrality["mean"], (first.centrality["mean"] + 3 * second.centrality["mean"]) / 4
    )
    with pytest.raises(ValueError, match="its own seed"):
        merged + first
    with pytest.raises(ValueError, match="one fit"):
        fit.bootstrap(2) + fit.model.fit(0.11).bootstrap(2, seed=1)
