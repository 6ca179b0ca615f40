"""The default joint estimator, and the operations on a joint fit."""

import numpy as np
import pandas as pd
import pytest

import glassostat as gs
from tests.helpers import get_edge_set
from validation.claims import CLAIMS
from validation.scenario import Scenario


@pytest.mark.parametrize("options", [{}, {"method": "kendall"}, {"clusters": np.arange(1200) // 4}])
def test_default_rule_identifies_differing_edges(grouped_data, options):
    fit = gs.JointModel(grouped_data.sample(frac=1, random_state=0), "site", **options).fit()
    differing_edges = fit.edges.query("differs")[["source", "target"]].sum(axis=1)
    assert sorted(differing_edges) == ["ab", "cd"]
    assert [group_fit.n_edges for group_fit in fit.fits.values()] == [5, 4, 5]
    assert fit.verify().agrees
    assert "Edges that differ:    2" in str(fit.summary())


def test_zero_and_infinite_penalty_weights_apply_to_all_groups(grouped_data):
    fit = gs.JointModel(
        grouped_data, "site", penalty_weights={("a", "f"): 0, ("d", "e"): np.inf}
    ).fit()
    for group_fit in fit.fits.values():
        assert group_fit.precision.loc["a", "f"] != 0 == group_fit.precision.loc["d", "e"]


def test_joint_fit_outperforms_pooled_and_separate_fits():
    scenario = Scenario("four-groups", "random", 30, 200, population_seed=5, differing_fraction=0.4)
    claim = CLAIMS["joint_graph"]
    replicates = [claim.run_replicate(scenario, rng) for rng in np.random.default_rng(0).spawn(6)]
    assert claim.summarize(scenario, replicates)["F1 less the better"] > 0


@pytest.mark.parametrize(
    "arguments", [{}, {"penalty": 0.1, "similarity": 0.05, "coupling": "fused"}]
)
def test_joint_fit_supports_save_bootstrap_and_plot(grouped_data, tmp_path, arguments):
    fit = gs.JointModel(grouped_data, "site").fit(**arguments)
    for include_data in (False, True):
        fit.save(tmp_path / "fit", include_data)
        restored_fit = gs.load(tmp_path / "fit")
        assert str(restored_fit.summary()) == str(fit.summary())
        assert restored_fit.fits["v"].score(grouped_data) == fit.fits["v"].score(grouped_data)
    bootstrap = restored_fit.bootstrap(10)
    pd.testing.assert_frame_equal(bootstrap.edges, fit.bootstrap(10).edges)
    inclusion_rates = bootstrap.edges.set_index(["source", "target"]).loc["a", "b"]
    assert inclusion_rates["u"] == inclusion_rates["differs"] == 1 > inclusion_rates["v"]
    assert len(bootstrap.groups["v"].edges.query("selected")) == len(get_edge_set(fit.fits["v"]))
    np.testing.assert_array_equal(bootstrap.plot().lines[2].get_xdata(), bootstrap.edges["v"][:20])
    assert [ax.get_title() for ax in fit.plot()] == list("uvw")
    with pytest.raises(ValueError, match="one group of a joint fit"):
        fit.fits["u"].bootstrap(2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda data: gs.JointModel(data[397:], "site"), "'u' has 3 rows"),
        (lambda data: gs.JointModel(data.assign(site=data.site[1:]), "site"), "no label for 1 row"),
        (lambda data: gs.JointModel(data[:400], "site"), "two or more groups"),
        (lambda data: gs.JointModel(data, "site").fit(0.1), "together with similarity"),
        (lambda data: gs.JointModel(data, "site").fit("ebic"), "must be Auto, CV"),
        (lambda data: gs.JointModel(data, "site").fit(0.1, similarity=1, coupling="x"), "coupling"),
        (lambda data: gs.JointModel(data[395:], "site").fit(0, similarity=0), "No optimum"),
    ],
)
def test_invalid_argument_raises_error_naming_cause(grouped_data, call, message):
    with pytest.raises(ValueError, match=message):
        call(grouped_data)


def test_group_with_one_cluster_is_refused(grouped_data):
    clusters = np.minimum(np.arange(1200) // 4, 200)
    with pytest.raises(ValueError, match=r"two labels in each group; all rows of group .w."):
        gs.JointModel(grouped_data, "site", clusters=clusters)
