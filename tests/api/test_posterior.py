"""`Fit.sample_posterior`, and the probabilities of the default's edges."""

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

import glassostat as gs
from glassostat._models.posterior import sampler
from glassostat._models.posterior.chain import Chain
from scenarios.counts import draw_counts

CHAIN_EDGES = set(zip("abcdefg", "bcdefgh", strict=True))

allow_short_chains = pytest.mark.filterwarnings("ignore::glassostat.ConvergenceWarning")


def sample_briefly(data, method="pearson", **options):
    fit = gs.GraphicalModel(data, method=method, **options).fit()
    return fit.sample_posterior(250, n_chains=2)


def get_pairs(posterior, evidence):
    edges = posterior.edges[posterior.edges["evidence"] == evidence]
    return set(zip(edges["source"], edges["target"], strict=True))


def index_by_pair(posterior):
    return posterior.edges.set_index(["source", "target"]).sort_index()


@pytest.fixture(scope="module")
def rows():
    return gs.simulate.chain(8, 0.5).sample(400, seed=0).set_axis(list("abcdefgh"), axis=1)


@pytest.fixture(scope="module")
def fit(rows):
    return gs.GraphicalModel(rows, method="pearson").fit()


@pytest.fixture(scope="module")
def posterior(fit):
    return fit.sample_posterior()


def test_default_run_converges_and_classifies_a_chain(posterior):
    assert posterior.converged
    assert posterior.diagnostics["rhat"].max() <= 1.01
    assert posterior.diagnostics["ess"].min() >= 400
    assert len(posterior.edges) == 28
    assert get_pairs(posterior, "present") == CHAIN_EDGES
    assert len(get_pairs(posterior, "absent")) >= 17


def test_intervals_match_inference_for_strong_edges_and_bound_absent_ones(fit, posterior):
    edges = index_by_pair(posterior)
    classical = fit.inference().set_index(["source", "target"]).loc[list(CHAIN_EDGES)]
    np.testing.assert_allclose(
        edges.loc[classical.index, "lower"], classical["partial_lower"], atol=0.07
    )
    absent = edges[edges["evidence"] == "absent"]
    assert (absent["lower"].le(0) & absent["upper"].ge(0)).all()
    assert (absent["upper"] - absent["lower"]).between(0.02, 0.4).all()
    narrow = posterior.intervals(0.5)
    assert (
        narrow["upper"] - narrow["lower"] < posterior.edges["upper"] - posterior.edges["lower"]
    ).all()


def test_tables_agree_with_the_draws(posterior):
    draws = posterior.draws
    draw_count = posterior.n_chains * posterior.n_draws
    by_pair = draws.groupby(["source", "target"])["partial_correlation"]
    edges = index_by_pair(posterior).loc[by_pair.size().index]
    np.testing.assert_allclose(by_pair.sum() / draw_count, edges["partial_correlation"])
    np.testing.assert_allclose(by_pair.size() / draw_count, edges["probability"], atol=0.04)

    sizes = draws.assign(size=draws["partial_correlation"].abs())
    strengths = {
        name: sizes[sizes[["source", "target"]].eq(name).any(axis=1)]
        .groupby(["chain", "draw"])["size"]
        .sum()
        for name in "ad"
    }
    row = posterior.centrality("strength").set_index("variable").loc["d"]
    expected = [strengths["d"].mean(), *strengths["d"].quantile([0.025, 0.975])]
    np.testing.assert_allclose(row[["estimate", "lower", "upper"]].astype(float), expected)
    test = posterior.difference_test("strength").set_index(["first", "second"]).loc["d", "a"]
    assert test["lower"] == pytest.approx((strengths["d"] - strengths["a"]).quantile(0.025))
    assert test["significant"]
    assert len(posterior.difference_test()) == 21


def test_mean_precision_predicts_as_well_as_the_fit(fit, posterior):
    new_rows = gs.simulate.chain(8, 0.5).sample(2000, seed=1).set_axis(list("abcdefgh"), axis=1)
    assert posterior.score(new_rows) == pytest.approx(fit.score(new_rows), abs=0.005)
    np.testing.assert_allclose(posterior.precision @ posterior.covariance, np.eye(8), atol=1e-9)
    incomplete = new_rows[:5].assign(c=np.nan)
    np.testing.assert_allclose(posterior.predict(incomplete), fit.predict(incomplete), atol=0.1)


@allow_short_chains
def test_seed_fixes_the_result_on_any_number_of_threads(rows):
    fit = gs.GraphicalModel(rows[:100].round(), method="polychoric").fit()
    results = []
    for thread_count, seed in [(1, 5), (3, 5), (1, 6)]:
        with threadpool_limits(thread_count):
            results.append(fit.sample_posterior(20, n_chains=3, seed=seed).edges)
    pd.testing.assert_frame_equal(results[0], results[1], check_exact=True)
    assert not results[0].equals(results[2])


@allow_short_chains
def test_result_does_not_depend_on_units_or_column_order(rows, posterior):
    changed = sample_briefly((rows * np.geomspace(1e-6, 1e6, 8) + 3).iloc[:, ::-1])
    matrix = changed.partial_correlation.iloc[::-1, ::-1]
    np.testing.assert_allclose(matrix, posterior.partial_correlation, atol=0.015)


@allow_short_chains
@pytest.mark.parametrize(
    ("method", "model_name"),
    [
        ("polychoric", "copula"),
        ("spearman", "copula"),
        ("counts", "Poisson"),
        ("pearson", "Gaussian"),
        ("copula", "copula"),
        ("student_t", "Student"),
        ("cellwise", "Gaussian"),
    ],
)
def test_observation_models_find_the_chain_beside_covariates_and_missing_values(
    method, model_name, rng
):
    latent = gs.simulate.chain(8, 0.6).sample(500, seed=1).set_axis(list("abcdefgh"), axis=1)
    site = rng.integers(2, size=500)
    latent += np.outer(site, np.tile([1, 0], 4))
    values = latent.copy()
    if method == "counts":
        # The ratios of a short positive chain fit a sparser graph too.
        values[:] = draw_counts(latent.to_numpy() * np.tile([1, -1], 4), rng, zero_fraction=0.02)
    elif method == "student_t":
        values += rng.standard_normal((500, 8)) * 20 * (rng.random((500, 1)) < 0.02)
    elif method == "cellwise":
        values += 20 * (rng.random((500, 8)) < 0.01)
    elif method != "pearson":
        values = values.round().clip(-1, 2).assign(a=latent["a"] > 0.5, h=np.exp(latent["h"])) * 1.0
    values = values.mask(rng.random(values.shape) < 0.05)
    posterior = sample_briefly(values.assign(site=site), method, covariates=["site"])
    assert model_name in str(posterior.summary())
    present = get_pairs(posterior, "present")
    assert len(present & CHAIN_EDGES) >= 6
    assert len(present - CHAIN_EDGES) <= 1


@allow_short_chains
def test_copula_is_unbiased_where_items_are_missing_at_random():
    latent = gs.simulate.chain(4, 0.6).sample(1500, seed=0).to_numpy()
    items = np.digitize(latent, [-1, -0.3, 0.4, 1.2]).astype(float)
    items[np.ix_(items[:, 1] > 2, [0, 2])] = np.nan
    posterior = sample_briefly(items, "polychoric")
    assert get_pairs(posterior, "present") == {(0, 1), (1, 2), (2, 3)}
    np.testing.assert_allclose(np.diag(posterior.covariance, 1), 0.6, atol=0.08)


@allow_short_chains
def test_known_and_forbidden_edges_hold_in_every_draw(rows):
    posterior = sample_briefly(rows, penalty_weights={("a", "b"): np.inf, ("a", "h"): 0})
    edges = index_by_pair(posterior)
    assert edges.loc[("a", "b"), ["probability", "lower", "upper"]].tolist() == [0, 0, 0]
    assert edges.loc[("a", "h"), "probability"] == 1
    assert edges["bayes_factor"].isna().sum() == 2
    assert posterior.precision.loc["a", "b"] == 0


@allow_short_chains
def test_repeated_rows_in_clusters_add_no_certainty(rows):
    def measure_width(posterior):
        edges = index_by_pair(posterior).loc[list(CHAIN_EDGES)]
        return (edges["upper"] - edges["lower"]).mean()

    repeated = pd.concat([rows[:200]] * 4, ignore_index=True)
    clustered = sample_briefly(repeated, clusters=np.arange(800) % 200)
    assert measure_width(clustered) == pytest.approx(
        measure_width(sample_briefly(rows[:200])), 0.15
    )
    assert "approximate" in str(clustered.summary())


@allow_short_chains
def test_columns_of_cluster_traits_are_not_overconfident(rng):
    clusters = np.arange(1000) // 25
    values = rng.standard_normal((1000, 10))
    values[:, :6] = values[25 * clusters, :6]
    posterior = sample_briefly(values, clusters=clusters)
    assert posterior.state.estimate.inflation > 25 / 1.6
    assert not get_pairs(posterior, "present")


@pytest.mark.filterwarnings("ignore::glassostat.DataWarning")
@pytest.mark.parametrize("dependence", ["clusters", "serial"])
def test_very_unequal_dependence_is_refused_by_column(dependence, rng):
    values = pd.DataFrame(rng.standard_normal((1000, 12)), columns=list("abcdefghijkl"))
    clusters = np.arange(1000) // 25
    values[["b", "e", "k"]] = values[["b", "e", "k"]].to_numpy()[25 * clusters]
    options = {"clusters": clusters} if dependence == "clusters" else {"serial": True}
    with pytest.raises(ValueError, match=r"these columns: '?b'?, '?e'?, '?k'?\."):
        sample_briefly(values, **options)


@allow_short_chains
def test_excess_zeros_do_not_hide_the_edges_of_counts(rng):
    latent = gs.simulate.chain(12, 0.6).sample(250, seed=0).to_numpy()
    latent = latent * np.tile([1, -1], 6)
    counts = rng.poisson(np.exp(latent + 4)) * (rng.random(latent.shape) > 0.1)
    posterior = sample_briefly(counts, "counts")
    assert len(get_pairs(posterior, "present") ^ {(j, j + 1) for j in range(11)}) <= 1
    assert posterior.edges["partial_correlation"][:11].mean() == pytest.approx(-0.45, abs=0.05)


@allow_short_chains
def test_summary_says_when_the_default_describes_observed_ratings(rng):
    ratings = rng.integers(5, size=(300, 6))
    assert "observed" in str(sample_briefly(ratings, "auto").summary())
    assert "observed" not in str(sample_briefly(ratings, "pearson").summary())


@allow_short_chains
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(("weight", "expected"), [(1e-200, 1), (1e200, 0)])
def test_extreme_penalty_weights_do_not_overflow(rows, weight, expected):
    posterior = sample_briefly(rows, penalty_weights={("a", "d"): weight})
    assert index_by_pair(posterior).loc[("a", "d"), "probability"] == pytest.approx(expected)


@allow_short_chains
def test_matrix_and_rows_give_the_same_posterior(rows, posterior):
    fit = gs.GraphicalModel.from_covariance(rows.cov(), len(rows)).fit()
    matrix = fit.sample_posterior(250).partial_correlation
    np.testing.assert_allclose(matrix, posterior.partial_correlation, atol=0.015)


@allow_short_chains
def test_row_with_a_large_weight_gets_no_factor_of_its_own_under_student_t(rng):
    weights = np.r_[12, np.ones(59)]
    posterior = sample_briefly(rng.standard_normal((60, 30)), "student_t", weights=weights)
    assert np.linalg.eigvalsh(posterior.covariance)[-1] < 4


def test_strongly_correlated_variables_converge():
    rows = gs.simulate.chain(8, 0.995).sample(300, seed=0)
    posterior = gs.GraphicalModel(rows, method="pearson").fit().sample_posterior(500)
    assert get_pairs(posterior, "present") == {(j, j + 1) for j in range(7)}


@allow_short_chains
@pytest.mark.filterwarnings("ignore::glassostat.DataWarning")
def test_singular_covariance_gives_a_positive_definite_estimate(rows):
    for data in (rows.assign(total=rows.sum(axis=1)), rows[:6]):
        precision = sample_briefly(data).precision
        assert np.linalg.eigvalsh(precision)[0] > 0


def test_short_chains_warn(fit):
    with pytest.warns(gs.ConvergenceWarning, match="Set n_draws well above 10"):
        posterior = fit.sample_posterior(10)
    assert not posterior.converged
    assert "have not converged" in str(posterior.summary())


def test_run_grows_until_its_limit_and_keeps_a_bounded_sample(fit, monkeypatch):
    monkeypatch.setattr(sampler, "_TARGET_LIMITS", sampler.ConvergenceLimits(1, np.inf))
    monkeypatch.setattr(sampler, "_MAX_ITERATION_COUNT", 2000)
    posterior = fit.sample_posterior(n_chains=1)
    assert (posterior.n_draws, posterior.state.estimate.thinning) == (1000, 2)


def test_costly_iterations_are_checked_early_and_meet_the_same_limits(fit, monkeypatch):
    monkeypatch.setattr(sampler, "_TARGET_NANOSECONDS", 1)
    posterior = fit.sample_posterior()
    assert posterior.n_draws < 500
    assert posterior.diagnostics["rhat"].max() <= 1.05
    assert posterior.diagnostics["ess"].min() >= 100


def test_interrupt_ends_the_run(fit, monkeypatch):
    calls = []

    def interrupt_iteration(chain):
        calls.append(chain)
        raise KeyboardInterrupt

    monkeypatch.setattr(Chain, "run_iteration", interrupt_iteration)
    with threadpool_limits(2), pytest.raises(KeyboardInterrupt):
        fit.sample_posterior()
    assert len(calls) <= 4


def test_unsupported_fits_are_refused_by_name(rows, fit, rng):
    refusals = {
        "custom function": gs.GraphicalModel(rows, method=lambda table: table.cov()).fit(0.1),
        "hidden factors": fit.model.fit(hidden=1),
        "number of observations": gs.GraphicalModel.from_covariance(rows.cov()).fit(0.1),
        "at least two variables": gs.GraphicalModel(rows[["a"]]).fit(0.1),
        "at most 1,000 variables": gs.GraphicalModel(rng.standard_normal((50, 1001))).fit(0.9),
    }
    for message, refused_fit in refusals.items():
        with pytest.raises(ValueError, match=message):
            refused_fit.sample_posterior()
    with pytest.raises(ValueError, match="n_draws"):
        fit.sample_posterior(3)


def test_saved_posterior_equals_the_original(posterior, rows, tmp_path):
    posterior.save(tmp_path / "posterior")
    restored = gs.load(tmp_path / "posterior")
    assert str(restored.summary()) == str(posterior.summary())
    for name in ("edges", "precision", "diagnostics", "draws"):
        pd.testing.assert_frame_equal(getattr(restored, name), getattr(posterior, name))
    assert restored.score(rows) == posterior.score(rows)
    assert not any(
        len(rows) in array.shape
        for array in np.load(tmp_path / "posterior").values()
        if hasattr(array, "shape")
    )


def test_figures_show_the_evidence(posterior):
    ax = posterior.plot()
    assert (ax.images[0].get_array() == 0).sum() == 2 * len(CHAIN_EDGES)
    assert "Present, positive (7)" in ax.get_legend().get_texts()[0].get_text()
    assert "credible" in posterior.plot_intervals().get_xlabel()
    assert "credible" in posterior.plot_centrality().get_xlabel()
    assert "Posterior" in posterior.plot_differences().get_legend().get_title().get_text()
    labels = posterior.plot_network(rings=True, groups="communities").texts
    assert {label.get_text() for label in labels} == set("abcdefgh")


def test_default_edges_have_probabilities_that_follow_their_strength(rng, tmp_path):
    population = gs.simulate.random(30, seed=0)
    fit = gs.GraphicalModel(population.sample(150, rng), method="pearson").fit()
    edges = fit.edges
    assert edges["probability"].between(0.5, 1).all()
    assert edges["probability"].corr(edges["partial_correlation"].abs(), "spearman") > 0.8
    assert "probability" not in fit.penalized.edges
    fit.save(tmp_path / "fit")
    pd.testing.assert_frame_equal(gs.load(tmp_path / "fit").edges, edges)
