"""Every public call either raises TooLargeError or stays within the available memory.

A new public function, method or property needs an entry in CASES, COUNT_CASES or EXEMPTIONS.
"""

import inspect
import tracemalloc
from contextlib import suppress
from copy import deepcopy
from dataclasses import is_dataclass
from functools import cache, cached_property, partial
from operator import attrgetter, methodcaller
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import glassostat as gs
import glassostat.sklearn
from glassostat import simulate, theory
from glassostat._network import communities, layout
from glassostat._utils import memory
from glassostat.sklearn import GraphicalLasso, GraphicalLassoCV, graphical_lasso
from tests.helpers import draw_white_noise

pytestmark = pytest.mark.filterwarnings("ignore::glassostat.DataWarning")

AVAILABLE_BYTES = 16e6
# The memory allows one matrix of the first size, and none of the second, where S is factored.
VARIABLE_COUNTS = (1100, 2500)
SMALL_VARIABLE_COUNT = 12
HUGE_COUNT = 10**12  # an unchecked allocation of this size fails at once
ROW_COUNT = 40
PENALTY = 0.8  # above the correlations of the noise


def draw_rows(p, seed=0):
    """Return noise in which five pairs of columns are correlated."""
    rows = draw_white_noise(ROW_COUNT, p, seed)
    rows[:, 1:10:2] += 4 * rows[:, :10:2]
    return rows


def draw_incomplete_rows(p):
    rows = draw_rows(p)
    rows[0, 1:] = np.nan
    return rows


def draw_two_groups(p):
    return np.vstack([draw_rows(p), draw_rows(p, 1)]), np.repeat([0, 1], ROW_COUNT)


def build_population(p):
    """Return independent variables, without the cubic cost of the constructor."""
    population = simulate.Population.__new__(simulate.Population)
    population.precision = population.covariance = population._cholesky_factor = np.eye(p)
    population.names = pd.RangeIndex(p)
    return population


def fit_hub(p):
    """Return a star, in which every two spokes share a neighbour."""
    correlations = np.r_[1, np.full(min(p, VARIABLE_COUNTS[0]) - 1, 0.5)]
    covariance = np.outer(correlations, correlations)
    np.fill_diagonal(covariance, 1)
    return gs.GraphicalModel.from_covariance(covariance, 1000).fit(0.49)


INPUT_BUILDERS = {
    "p": int,
    "rows": draw_rows,
    "long_rows": lambda p: draw_white_noise(300, min(p, 280), 0),
    "temporal_fit": lambda p: gs.TemporalModel(draw_rows(p)).fit(),
    "incomplete_rows": draw_incomplete_rows,
    "two_groups": draw_two_groups,
    "matrix": np.eye,
    "population": build_population,
    "model": lambda p: gs.GraphicalModel(draw_rows(p)),
    "fit": lambda p: get_input("model", p).fit(PENALTY),
    "hub_fit": fit_hub,
    "path": lambda p: get_input("model", p).path([0.9, PENALTY]),
    "neighborhoods": lambda p: get_input("model", p).neighborhoods(PENALTY),
    "bootstrap": lambda p: get_input("model", p).fit(0.95).bootstrap(2),
    "joint_model": lambda p: gs.JointModel(*draw_two_groups(p)),
    "joint_fit": lambda p: get_input("joint_model", p).fit(PENALTY, similarity=0.01),
    "estimator": lambda p: GraphicalLasso(penalty=PENALTY).fit(draw_rows(p)),
}


@cache
def get_input(name, p):
    return INPUT_BUILDERS[name](p)


@pytest.fixture(autouse=True, scope="module")
def release_inputs():
    yield
    get_input.cache_clear()


def build_member_cases(class_name, input_name, *, properties="", methods=""):
    """Return cases for the space-separated `properties`, and `methods` without arguments."""
    calls = {name: attrgetter(name) for name in properties.split()}
    calls |= {name: methodcaller(name) for name in methods.split()}
    return {f"{class_name}.{name}": (input_name, call) for name, call in calls.items()}


# Each case has the name of an input, and a function of it. Text after a space names a variant.
CASES = {
    "TemporalModel.__init__": ("long_rows", gs.TemporalModel),
    "GraphicalModel.__init__": ("rows", gs.GraphicalModel),
    **{
        f"GraphicalModel.__init__ {method}": ("rows", partial(gs.GraphicalModel, method=method))
        for method in ("spearman", "kendall", "nonparanormal")
    },
    **{
        f"GraphicalModel.__init__ missing={missing}": (
            "incomplete_rows",
            partial(gs.GraphicalModel, missing=missing),
        )
        for missing in ("auto", "pairwise", "em", "drop")
    },
    "GraphicalModel.__init__ penalty_weights": (
        "rows",
        partial(gs.GraphicalModel, penalty_weights={(0, 1): 2}),
    ),
    "GraphicalModel.from_covariance": ("matrix", gs.GraphicalModel.from_covariance),
    **build_member_cases(
        "GraphicalModel", "model", properties="names nobs sample_covariance", methods="fit path"
    ),
    "GraphicalModel.fit sparse": ("model", methodcaller("fit", PENALTY)),
    "GraphicalModel.fit connected": ("model", methodcaller("fit", 0.2)),
    "GraphicalModel.fit cvxpy": ("model", methodcaller("fit", 0.2, solver="cvxpy")),
    "GraphicalModel.fit hidden": ("model", methodcaller("fit", hidden=1)),
    "GraphicalModel.fit hidden_penalty": ("model", methodcaller("fit", 0.5, hidden_penalty=1)),
    "GraphicalModel.neighborhoods": ("model", methodcaller("neighborhoods", PENALTY)),
    **{
        f"{type(rule).__name__}.choose_penalty": ("model", methodcaller("fit", rule))
        for rule in (gs.Auto(), gs.EBIC(), gs.Rate(), gs.CV(2), gs.StARS(0.01, n_subsamples=2))
    },
    **build_member_cases(
        "Fit",
        "fit",
        properties="penalty converged edges precision covariance partial_correlation "
        "sparse_precision n_hidden loadings nobs objective duality_gap n_iter llf aic bic "
        "location selection penalized method",
        methods="summary refit inference plot_intervals edge_covariance bounds",
    ),
    "Fit.refit prune": ("fit", methodcaller("refit", prune=True)),
    "Fit.to_latex": ("fit", methodcaller("to_latex")),
    "Fit.verify": ("fit", methodcaller("verify", "cd")),
    **build_member_cases(
        "PredictionMixin", "fit", methods="score_samples predict fitted residuals"
    ),
    "PredictionMixin.score": ("fit", lambda fit: fit.score(draw_rows(len(fit.model.names)))),
    "PredictionMixin.predict return_std": (
        "fit",
        lambda fit: fit.predict(draw_incomplete_rows(len(fit.model.names)), return_std=True),
    ),
    **build_member_cases(
        "NetworkView",
        "fit",
        properties="edges n_edges graph",
        methods="communities centrality layout plot plot_matrix plot_centrality",
    ),
    "NetworkView.graph_with": ("fit", methodcaller("graph_with", {})),
    "NetworkView.redundant_items": ("hub_fit", methodcaller("redundant_items")),
    "NetworkResult.bootstrap": ("fit", methodcaller("bootstrap", 1)),
    "NetworkResult.case_dropping": ("fit", methodcaller("case_dropping", 1)),
    "NetworkResult.save": ("fit", methodcaller("save", "fit.npz")),
    **build_member_cases("Path", "path", properties="penalties table", methods="summary plot"),
    **build_member_cases(
        "Neighborhoods", "neighborhoods", properties="coefficients", methods="summary"
    ),
    **build_member_cases(
        "Bootstrap",
        "bootstrap",
        properties="edges draws centrality communities",
        methods="summary plot plot_centrality plot_differences",
    ),
    "Bootstrap.difference_test": ("bootstrap", methodcaller("difference_test", "strength")),
    **{
        f"GraphicalModel.__init__ {level}": (
            "incomplete_rows",
            partial(gs.GraphicalModel, clusters=np.arange(ROW_COUNT) // 4, cluster_level=level),
        )
        for level in (None, "within", "between")
    },
    "JointModel.__init__": ("two_groups", lambda arguments: gs.JointModel(*arguments)),
    "JointModel.fit": ("joint_model", methodcaller("fit")),
    "JointModel.fit convex": ("joint_model", methodcaller("fit", PENALTY, similarity=0.01)),
    **build_member_cases(
        "JointFit", "joint_fit", properties="fits edges common selection", methods="summary"
    ),
    "JointModel.fit cv": ("joint_model", methodcaller("fit", gs.CV(2))),
    "JointFit.score": ("joint_fit", lambda fit: fit.score(*draw_two_groups(len(fit.state.names)))),
    "JointFit.verify": ("joint_fit", methodcaller("verify", "cd")),
    "ReportMixin.write_report": ("fit", methodcaller("write_report", "report.html")),
    "JointFit.save": ("joint_fit", methodcaller("save", "fit.npz")),
    "compare": (
        "two_groups",
        lambda arguments: gs.compare(*arguments, penalty=PENALTY, n_permutations=1),
    ),
    "likelihood_ratio": ("path", lambda path: gs.likelihood_ratio(*path)),
    "nearest_covariance": ("matrix", gs.nearest_covariance),
    "plot_fits": ("path", gs.plot_fits),
    "Population.__init__": ("matrix", simulate.Population),
    "Population.sample_covariance": ("population", methodcaller("sample_covariance", 5000)),
    "chain": ("p", partial(simulate.chain, rho=0.5)),
    "star": ("p", partial(simulate.star, spokes=3, rho=0.5)),
    "grid": ("p", lambda p: simulate.grid(int(p**0.5), 0.1)),
    "random": ("p", simulate.random),
    "scale_free": ("p", simulate.scale_free),
    "recovery": ("population", partial(simulate.recovery, nobs=40, penalty=PENALTY, trials=1)),
    "plan": ("population", partial(simulate.plan, penalty=PENALTY, trials=1, max_nobs=10)),
    "constants": ("matrix", theory.constants),
    "guarantee": ("matrix", partial(theory.guarantee, nobs=100)),
    "witness": ("matrix", lambda matrix: theory.witness(matrix, matrix, 0.1)),
    "graphical_lasso": ("matrix", partial(graphical_lasso, alpha=0.1)),
    "GraphicalLasso.fit": ("rows", lambda rows: GraphicalLasso(penalty=PENALTY).fit(rows)),
    "GraphicalLassoCV.fit": ("rows", lambda rows: GraphicalLassoCV(alphas=[3.0]).fit(rows)),
    "BaseGraphicalLasso.get_precision": ("estimator", methodcaller("get_precision")),
    "BaseGraphicalLasso.score": (
        "estimator",
        lambda estimator: estimator.score(draw_rows(estimator.n_features_in_)),
    ),
    "BaseGraphicalLasso.mahalanobis": (
        "estimator",
        lambda estimator: estimator.mahalanobis(draw_rows(estimator.n_features_in_)),
    ),
}

# As CASES, but the input is small and the function also takes a count.
COUNT_CASES = {
    "NetworkResult.bootstrap": ("fit", lambda fit, count: fit.bootstrap(count)),
    "NetworkResult.bootstrap statistic": (
        "fit",
        lambda fit, count: fit.bootstrap(
            min(count, 200), statistic=lambda _: np.ones(min(count, 20_000))
        ),
    ),
    "NetworkResult.case_dropping": ("fit", lambda fit, count: fit.case_dropping(count)),
    "Fit.sample_posterior": ("fit", lambda fit, count: fit.sample_posterior(500 * count)),
    "Fit.sample_posterior n_chains": (
        "fit",
        lambda fit, count: fit.sample_posterior(n_chains=count),
    ),
    "TemporalFit.bootstrap": ("temporal_fit", lambda fit, count: fit.bootstrap(count)),
    "TemporalFit.forecast": ("temporal_fit", lambda fit, count: fit.forecast(count)),
    "JointFit.bootstrap": ("joint_fit", lambda fit, count: fit.bootstrap(count)),
    "PredictionMixin.sample": ("fit", lambda fit, count: fit.sample(count)),
    "GraphicalModel.path": (
        "model",
        lambda model, count: model.path(np.linspace(0.5, 1, min(count, 20_000))),
    ),
    "CV.choose_penalty": ("model", lambda model, count: model.fit(gs.CV(count))),
    "StARS.choose_penalty": ("model", lambda model, count: model.fit(gs.StARS(0.05, count))),
    "compare": (
        "two_groups",
        lambda arguments, count: gs.compare(*arguments, n_permutations=count),
    ),
    "Population.sample": ("population", lambda population, count: population.sample(count)),
    "Population.sample_covariance": (
        "population",
        lambda population, count: population.sample_covariance(count),
    ),
    "chain": ("p", lambda _, count: simulate.chain(count, 0.5)),
    "star": ("p", lambda _, count: simulate.star(count, count - 1, 0.5)),
    "grid": ("p", lambda _, count: simulate.grid(count, 0.1)),
    "random": ("p", lambda _, count: simulate.random(count)),
    "scale_free": ("p", lambda _, count: simulate.scale_free(count)),
    "recovery trials": (
        "population",
        lambda truth, count: simulate.recovery(truth, 40, trials=count),
    ),
    "recovery nobs": (
        "population",
        lambda truth, count: simulate.recovery(truth, 10 * count, trials=1, df=5),
    ),
    "plan": ("population", lambda truth, count: simulate.plan(truth, trials=count)),
    "GraphicalLassoCV.fit": (
        "rows",
        lambda rows, count: GraphicalLassoCV(alphas=count, n_refinements=1).fit(rows),
    ),
}

# Space-separated names, by reason. The name of a class covers its members.
EXEMPTIONS = {
    "Its memory does not depend on the input.": "diamond Tail _RootNTail BoundedMoments "
    "Standardized SubGaussian TailFunction Constants GraphicalLasso.__init__ "
    "GraphicalLassoCV.__init__ GraphicalLassoCV.get_metadata_routing",
    "It presents or joins tables that are already in memory.": "Reportable Summary Selection "
    "Bounds Verification Comparison CaseDropping JointBootstrap Recovery ResamplingResult "
    "Bootstrap.__add__",
    "It is internal, and another case calls it.": "Rule Auto.build_estimator EBIC.build_estimator "
    "CV.build_splits JointFit.score_samples "
    "CV.get_explicit_splits Bootstrap.from_networks GraphicalModel.from_state Path.__init__ "
    "NetworkView.__init__ NetworkView.summary "
    "NetworkResult.__init__ Neighborhoods.__init__ JointFit.__init__",
    "Sampling needed more memory, and its larger tables share the bootstrap's checks.": "Posterior",
    "It needs no more than the lagged regression, which TemporalModel checks.": "TemporalModel.fit "
    "TemporalFit TemporalNetwork TemporalBootstrap TemporalComparison compare_temporal",
    "It takes no data.": "compile_kernels",
    "It only calls plot_fits.": "JointFit.plot",
    "Its memory depends on the file, which the tests of storage cover.": "load",
}


def iter_public_names():
    """Yield each public function, and each public member under the class that defines it."""
    for module in (gs, simulate, theory, glassostat.sklearn):
        for name in module.__all__:
            value = getattr(module, name)
            if inspect.isclass(value):
                for base in value.__mro__:
                    if base.__module__.startswith("glassostat"):
                        yield from iter_member_names(base)
            elif callable(value):
                yield name


def iter_member_names(defining_class):
    special_names = {"__add__"} if is_dataclass(defining_class) else {"__add__", "__init__"}
    for name, member in vars(defining_class).items():
        is_public = not name.startswith("_") or name in special_names
        is_descriptor = isinstance(member, property | cached_property | classmethod | staticmethod)
        if is_public and (is_descriptor or inspect.isfunction(member)):
            yield f"{defining_class.__name__}.{name}"


def test_every_public_callable_has_case_or_exemption():
    public_names = set(iter_public_names())
    listed_names = {case_name.split()[0] for case_name in [*CASES, *COUNT_CASES]}
    listed_names.update(" ".join(EXEMPTIONS.values()).split())
    class_names = {name.split(".")[0] for name in public_names}
    assert listed_names - public_names - class_names == set()
    unlisted_names = public_names - listed_names
    assert {name for name in unlisted_names if name.split(".")[0] not in listed_names} == set()


def measure_peak_bytes(call, *arguments):
    """Return the peak allocation of a call, on a mock machine whose memory the call uses up."""

    def get_virtual_memory():
        used_bytes, _ = tracemalloc.get_traced_memory()
        return SimpleNamespace(available=AVAILABLE_BYTES - used_bytes)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(memory, "_MAX_UNCHECKED_BYTES", AVAILABLE_BYTES / 32)
        patch.setattr("psutil.virtual_memory", get_virtual_memory)
        # A first call imports modules and compiles kernels. Copies keep its cached values apart.
        with suppress(gs.TooLargeError):
            call(*deepcopy(arguments))
        arguments = deepcopy(arguments)
        tracemalloc.start()
        try:
            with suppress(gs.TooLargeError):
                call(*arguments)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()


def test_measurement_detects_unchecked_allocation():
    assert measure_peak_bytes(np.eye, max(VARIABLE_COUNTS)) > AVAILABLE_BYTES


@pytest.mark.parametrize("case_name", CASES)
def test_call_on_many_variables_raises_or_stays_within_memory(case_name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Restarts and further iterations reuse their memory, and are slow under tracemalloc.
    monkeypatch.setattr(communities, "_MAX_EDGES_IN_ALL_RUNS", 0)
    monkeypatch.setattr(layout, "_MAX_STARTS", 1)
    monkeypatch.setattr(layout, "_ITERATION_COUNT", 5)
    input_name, call = CASES[case_name]
    call(get_input(input_name, SMALL_VARIABLE_COUNT))  # shows that the case is a valid call
    for p in VARIABLE_COUNTS:
        assert measure_peak_bytes(call, get_input(input_name, p)) < AVAILABLE_BYTES, f"p = {p}"


@pytest.mark.parametrize("case_name", COUNT_CASES)
def test_call_with_huge_count_raises_or_stays_within_memory(case_name):
    input_name, call = COUNT_CASES[case_name]
    argument = get_input(input_name, SMALL_VARIABLE_COUNT)
    call(argument, 2)
    assert measure_peak_bytes(call, argument, HUGE_COUNT) < AVAILABLE_BYTES
