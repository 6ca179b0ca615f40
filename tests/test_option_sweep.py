"""A property-based sweep over option combinations and follow-up calls on small, degenerate tables.

Every call either returns a valid result or is refused by a `raise` statement in the package. By
default a fixed slice runs. For a longer run on other examples:

    SWEEP_EXAMPLE_COUNT=5000 SWEEP_SEED=1 pytest tests/test_option_sweep.py
"""

import dis
import os
import tempfile
import warnings
from contextlib import contextmanager
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from hypothesis import HealthCheck, example, given, seed, settings
from hypothesis import strategies as st

import glassostat as gs

EXAMPLE_COUNT = int(os.environ.get("SWEEP_EXAMPLE_COUNT", 40))  # for each test
SEED = int(os.environ.get("SWEEP_SEED", 0))
PACKAGE_DIRECTORY = Path(gs.__file__).parent
RESAMPLE_COUNT = 4
MAX_ROW_COUNT = 30
MAX_COLUMN_COUNT = 8
INTERVAL_COLUMNS = [
    ("lower", "upper"),
    ("ci_lower", "ci_upper"),
    ("partial_lower", "partial_upper"),
]


# Tables and options


def draw_rare_column(rng, base, previous):
    return (base >= np.sort(base)[-rng.integers(1, 3)]).astype(float)


def draw_ordered_column(rng, base, previous):
    codes = np.digitize(base, [-0.7, 0, 0.7])
    return pd.Categorical.from_codes(codes, ["never", "seldom", "often", "always"], ordered=True)


COLUMN_GENERATORS = {
    "gaussian": lambda rng, base, previous: base,
    "binary": lambda rng, base, previous: base > 0,
    "tied": lambda rng, base, previous: base.round().astype(int),
    "ordered": draw_ordered_column,
    "rare": draw_rare_column,
    "duplicate": lambda rng, base, previous: previous,
    "nearly_duplicate": lambda rng, base, previous: previous + 1e-6 * base,
    "huge": lambda rng, base, previous: base * 1e12,
    "tiny": lambda rng, base, previous: base * 1e-12,
    "offset": lambda rng, base, previous: base + 1e9,
    "skewed": lambda rng, base, previous: np.exp(3 * base),
    "trend": lambda rng, base, previous: np.arange(len(base), dtype=float),
    "half_constant": lambda rng, base, previous: base * (np.arange(len(base)) % 2),
    "constant": lambda rng, base, previous: np.ones(len(base)),
}
MISSING_MASK_GENERATORS = {
    "none": lambda rng, i, j: np.zeros(i.shape, bool),
    "one_value": lambda rng, i, j: (i == 0) & (j == 0),
    "one_row": lambda rng, i, j: i == 0,
    "scattered": lambda rng, i, j: rng.random(i.shape) < 0.1,
    "frequent": lambda rng, i, j: rng.random(i.shape) < 0.4,
    "sparse_column": lambda rng, i, j: (i > 2) & (j == 0),
    "small_overlap": lambda rng, i, j: (j < 2) & (i % 2 == j) & (i > 1),
}
WEIGHT_GENERATORS = {
    "uniform": lambda rng, n: rng.uniform(0.5, 2, n),
    "skewed": lambda rng, n: rng.lognormal(0, 1.5, n),
    "with_zeros": lambda rng, n: rng.integers(0, 4, n),
}
CLUSTER_GENERATORS = {
    "pairs": lambda rng, n: np.arange(n) // 2,
    "two": lambda rng, n: np.arange(n) % 2,
    "singletons": lambda rng, n: np.arange(n),
    "one_dominant": lambda rng, n: np.minimum(np.arange(n), 2),
    "random": lambda rng, n: rng.integers(0, 4, n),
}
COVARIATE_GENERATORS = {
    "numeric": lambda rng, n: pd.DataFrame({"age": rng.standard_normal(n)}),
    "rare": lambda rng, n: pd.DataFrame({"treated": np.arange(n) == 0}),
    "categorical": lambda rng, n: pd.DataFrame({"site": rng.choice(list("uvw"), n)}),
}
GROUP_GENERATORS = {
    "alternating": lambda n: np.arange(n) % 2,
    "halves": lambda n: np.arange(n) >= n // 2,
    "one_small": lambda n: np.arange(n) < 5,
    "three": lambda n: np.arange(n) % 3,
}
RULES = [
    "auto",
    "ebic",
    "rate",
    gs.EBIC(0, refit=True),
    gs.CV(folds=2),
    "cv",
    gs.StARS(n_subsamples=3),
]
PENALTIES = [0.1, 0.01, 0.5, 0.0]


def compute_shrunk_correlation(rows):
    """A custom method that is defined for any rows."""
    return 0.3 + 0.7 * np.eye(rows.shape[1])


METHOD_OPTIONS = [
    *({"missing": missing} for missing in ("auto", "pairwise", "em", "drop", "raise")),
    {"center": False},
    {"center": False, "missing": "em"},
    *(
        {"method": method, "missing": missing}
        for method in ("spearman", "kendall", "nonparanormal", "polychoric")
        for missing in ("auto", "drop")
    ),
    {"method": "nonparanormal", "missing": "em"},
    {"method": compute_shrunk_correlation},
]


class Case(NamedTuple):
    """The description of a table and of a model's options."""

    row_count: int
    column_kinds: list[str]
    missing_pattern: str
    method_options: dict
    weights: str | None
    clusters: str | None
    covariates: str | None
    serial: bool | str
    standardize: bool
    penalize_diagonal: bool
    pair_weights: list[float] | None
    seed: int

    def build_table(self):
        rng = np.random.default_rng(self.seed)
        factor = rng.standard_normal(self.row_count)
        previous = factor
        columns = {}
        for name, kind in zip("abcdefgh", self.column_kinds, strict=False):
            base = 0.7 * (factor + rng.standard_normal(self.row_count))
            columns[name] = COLUMN_GENERATORS[kind](rng, base, previous)
            if kind != "ordered":
                previous = columns[name]
        table = pd.DataFrame(columns)
        is_missing = MISSING_MASK_GENERATORS[self.missing_pattern](rng, *np.indices(table.shape))
        if not is_missing.any():
            return table
        return table.astype(dict.fromkeys(table.select_dtypes(bool), float)).mask(is_missing)

    def build_options(self):
        rng = np.random.default_rng([self.seed, 1])
        options = self.method_options | {
            "serial": self.serial,
            "standardize": self.standardize,
            "penalize_diagonal": self.penalize_diagonal,
        }
        for name, kind, generators in [
            ("weights", self.weights, WEIGHT_GENERATORS),
            ("clusters", self.clusters, CLUSTER_GENERATORS),
            ("covariates", self.covariates, COVARIATE_GENERATORS),
        ]:
            if kind:
                options[name] = generators[kind](rng, self.row_count)
        if self.pair_weights:
            pairs = combinations("abcdefgh"[: len(self.column_kinds)], 2)
            options["penalty_weights"] = dict(zip(pairs, self.pair_weights, strict=False))
        return options


@st.composite
def draw_optional(draw, default, alternatives):
    """Draw `default` in about three quarters of the examples, so that most models are accepted."""
    return draw(alternatives) if draw(st.sampled_from([False, False, False, True])) else default


def draw_key(generators):
    return st.sampled_from(list(generators))


def draw_case(min_row_count=2):
    return st.builds(
        Case,
        row_count=st.sampled_from(range(MAX_ROW_COUNT, min_row_count - 1, -1)),
        column_kinds=st.lists(
            st.just("gaussian") | draw_key(COLUMN_GENERATORS), min_size=1, max_size=MAX_COLUMN_COUNT
        ),
        missing_pattern=st.just("none") | draw_key(MISSING_MASK_GENERATORS),
        method_options=st.sampled_from(METHOD_OPTIONS),
        weights=draw_optional(None, draw_key(WEIGHT_GENERATORS)),
        clusters=draw_optional(None, draw_key(CLUSTER_GENERATORS)),
        covariates=draw_optional(None, draw_key(COVARIATE_GENERATORS)),
        serial=draw_optional("auto", st.booleans()),
        standardize=draw_optional(True, st.just(False)),
        penalize_diagonal=draw_optional(False, st.just(True)),
        pair_weights=draw_optional(None, st.lists(st.sampled_from([0, np.inf, 1, 5]), min_size=1)),
        seed=st.integers(0, 2**16),
    )


# Properties


def is_deliberate(error):
    """Return whether a `raise` statement in the package raised `error`."""
    if isinstance(error, np.linalg.LinAlgError) or not isinstance(error, ValueError | TypeError):
        return False
    traceback = error.__traceback__
    while traceback.tb_next:
        traceback = traceback.tb_next
    code = traceback.tb_frame.f_code
    is_raise_statement = dis.opname[code.co_code[traceback.tb_lasti]] == "RAISE_VARARGS"
    return is_raise_statement and Path(code.co_filename).is_relative_to(PACKAGE_DIRECTORY)


@contextmanager
def allow_refusal():
    """Ignore the package's own errors and warnings, and make a RuntimeWarning an error."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", gs.DataWarning)
        warnings.simplefilter("ignore", gs.ConvergenceWarning)
        warnings.simplefilter("error", RuntimeWarning)
        try:
            yield
        except Exception as error:
            if not is_deliberate(error):
                raise
        finally:
            plt.close("all")


@contextmanager
def open_case(case):
    """Yield the table and the options, and then check that neither has changed."""
    table = case.build_table()
    options = case.build_options()
    with allow_refusal():
        yield table, options
    pd.testing.assert_frame_equal(table, case.build_table(), check_exact=True)
    for name, expected in case.build_options().items():
        assert np.array_equal(options[name], expected), name


def assert_finite(values):
    assert np.isfinite(np.asarray(values, float)).all()


def assert_valid_table(table):
    """Check that intervals are ordered and p-values are probabilities. NaN fails both."""
    for lower, upper in INTERVAL_COLUMNS:
        if lower in table:
            assert (table[lower] <= table[upper]).all(), lower
    for name in table.columns.intersection(["pvalue", "qvalue", "adjusted_pvalue"]):
        assert table[name].between(0, 1).all(), name


def assert_valid_fit(fit):
    precision = fit.precision.to_numpy()
    assert_finite(precision)
    assert (precision.diagonal() > 0).all()
    scale = np.sqrt(precision.diagonal())
    assert np.linalg.eigvalsh(precision / np.outer(scale, scale))[0] > 0
    assert_finite(fit.covariance)
    assert_finite([fit.objective, fit.penalty, fit.llf, fit.aic, fit.bic])
    assert (fit.edges["partial_correlation"].abs() <= 1).all()


# Follow-up calls


def check_summary(result, table, options):
    summary = result.summary()
    assert all([repr(result), summary.as_text(), summary.as_html(), summary.as_latex()])


def check_refit(fit, table, options):
    assert_valid_fit(fit.penalized)
    assert_valid_fit(fit.refit())
    assert_valid_fit(fit.refit(prune=True))


def check_inference(fit, table, options):
    inference = fit.inference()
    assert_valid_table(inference)
    assert_finite(inference[["precision", "partial_correlation"]])
    assert (inference["std_err"] > 0).all()
    assert (inference["partial_lower"] < inference["partial_upper"]).all()


def check_bounds(fit, table, options):
    bounds = fit.bounds()
    for bound in (
        bounds.optimization_error,
        bounds.precision_max_error,
        bounds.covariance_max_error,
    ):
        assert bound is None or bound >= 0
    check_summary(bounds, table, options)


def check_edge_covariance(fit, table, options):
    for quantity in ("partial_correlation", "precision"):
        assert fit.edge_covariance(quantity).notna().all(axis=None)


def check_likelihood_ratio(fit, table, options):
    tests = gs.likelihood_ratio(fit.model.fit(1e30), fit, n_resamples=10)
    assert_valid_table(tests[tests["df"] > 0])


def check_network(result, table, options):
    assert_finite(result.centrality(result.communities()))
    assert result.graph.number_of_edges() == result.n_edges
    assert_finite(result.redundant_items()["overlap"])


def check_prediction(fit, table, options):
    covariates = options.get("covariates")
    assert fit.sample(3, seed=0).notna().all(axis=None)
    assert fit.fitted().notna().all(axis=None)
    predictions, standard_deviations = fit.predict(table, covariates=covariates, return_std=True)
    assert predictions.notna().all(axis=None)
    assert_finite(standard_deviations)
    assert_finite(fit.score(table, covariates=covariates))


def check_bootstrap(result, table, options):
    bootstrap = result.bootstrap(RESAMPLE_COUNT)
    check_summary(bootstrap, table, options)
    assert_finite(bootstrap.draws.select_dtypes(float))
    for output in (bootstrap.edges, bootstrap.centrality, bootstrap.communities):
        assert_valid_table(output)
    assert_valid_table(bootstrap.difference_test())


def check_joint_bootstrap(joint_fit, table, options):
    bootstrap = joint_fit.bootstrap(RESAMPLE_COUNT)
    check_summary(bootstrap, table, options)
    assert_valid_table(bootstrap.edges)


def check_case_dropping(result, table, options):
    check_summary(result.case_dropping(10), table, options)


def check_storage(result, table, options):
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "result.glasso"
        for include_rows in (True, False):
            result.save(path, data=include_rows)
            try:
                loaded = gs.load(path)
            except ValueError as error:
                raise AssertionError("load refused a file that save wrote") from error
            pd.testing.assert_frame_equal(loaded.edges, result.edges)
            check_summary(loaded, table, options)


def check_plots(fit, table, options):
    fit.plot(rings=True)
    fit.plot_matrix()
    fit.plot_centrality()
    if fit.selection:
        fit.selection.plot()
    fit.plot_intervals()


NETWORK_CHECKS = [check_summary, check_network, check_storage, check_bootstrap, check_case_dropping]
PRECISION_CHECKS = [
    check_inference,
    check_refit,
    check_bounds,
    check_edge_covariance,
    check_likelihood_ratio,
    check_prediction,
]


def draw_checks(checks):
    return st.lists(st.sampled_from(checks), min_size=2, max_size=4, unique=True)


def run_checks(checks, result, table, options):
    for check in checks:
        with allow_refusal():
            check(result, table, options)


def configure_sweep(test):
    """Apply the example count and the seed from the environment."""
    sweep_settings = settings(max_examples=EXAMPLE_COUNT, suppress_health_check=list(HealthCheck))
    return seed(SEED)(sweep_settings(test))


@configure_sweep
@given(
    case=draw_case(),
    penalty=st.sampled_from(RULES + PENALTIES),
    checks=draw_checks(PRECISION_CHECKS + NETWORK_CHECKS),
    should_plot=st.sampled_from([False] * 29 + [True]),
)
@example(  # S is singular without the dominant cluster
    case=Case(
        row_count=30,
        column_kinds=["gaussian"] * 3,
        missing_pattern="none",
        method_options={},
        weights="uniform",
        clusters="one_dominant",
        covariates=None,
        serial="auto",
        standardize=True,
        penalize_diagonal=False,
        pair_weights=None,
        seed=0,
    ),
    penalty="auto",
    checks=[check_inference],
    should_plot=False,
)
def test_fit_is_valid_or_refused(case, penalty, checks, should_plot):
    with open_case(case) as (table, options):
        fit = gs.GraphicalModel(table, **options).fit(penalty)
        assert_valid_fit(fit)
        run_checks(checks + [check_plots] * should_plot, fit, table, options)


@configure_sweep
@given(
    case=draw_case(),
    arguments=st.sampled_from(
        [
            *({"hidden": count} for count in (1, 2, "auto")),
            *({"penalty": penalty, "hidden_penalty": 0.2} for penalty in PENALTIES),
        ]
    ),
    checks=draw_checks(
        [check_summary, check_network, check_storage, check_prediction, check_refit]
    ),
)
def test_fit_with_hidden_factors_is_valid_or_refused(case, arguments, checks):
    with open_case(case) as (table, options):
        fit = gs.GraphicalModel(table, **options).fit(**arguments)
        assert_valid_fit(fit)
        assert_finite(fit.loadings)
        run_checks(checks, fit, table, options)


@configure_sweep
@given(case=draw_case(), penalties=st.sampled_from([[0.5, 0.1, 0.001], [0.1, 0], None]))
def test_path_is_valid_or_refused(case, penalties):
    with open_case(case) as (table, options):
        path = gs.GraphicalModel(table, **options).path(penalties)
        assert_valid_fit(path[0])
        assert_valid_fit(path[-1])
        check_summary(path, table, options)


@configure_sweep
@given(
    case=draw_case(),
    penalty=st.sampled_from([0.1, 0.001, 0.5]),
    rule=st.sampled_from(["or", "and"]),
    checks=draw_checks(NETWORK_CHECKS),
)
def test_neighborhoods_are_valid_or_refused(case, penalty, rule, checks):
    with open_case(case) as (table, options):
        neighborhoods = gs.GraphicalModel(table, **options).neighborhoods(penalty, rule)
        assert_finite(neighborhoods.coefficients)
        run_checks(checks, neighborhoods, table, options)


@configure_sweep
@given(
    case=draw_case(min_row_count=10),
    grouping=draw_key(GROUP_GENERATORS),
    arguments=st.just({})
    | st.fixed_dictionaries(
        {
            "penalty": st.sampled_from(PENALTIES),
            "similarity": st.sampled_from([0.05, 0, 1]),
            "coupling": st.sampled_from(["group", "fused", "chain"]),
        }
    ),
    joint_check=st.sampled_from([check_summary, check_storage, check_joint_bootstrap]),
    group_checks=draw_checks([*PRECISION_CHECKS, check_summary, check_network]),
)
def test_joint_fit_is_valid_or_refused(case, grouping, arguments, joint_check, group_checks):
    with open_case(case) as (table, options):
        by = GROUP_GENERATORS[grouping](case.row_count)
        joint_fit = gs.JointModel(table, by, **options).fit(**arguments)
        run_checks([joint_check], joint_fit, table, options)
        for fit in joint_fit.fits.values():
            assert_valid_fit(fit)
            run_checks(group_checks, fit, table, options)


@configure_sweep
@given(
    case=draw_case(min_row_count=10),
    grouping=draw_key(GROUP_GENERATORS),
    penalty=st.none() | st.sampled_from(RULES + PENALTIES),
    is_paired=draw_optional(False, st.just(True)),
)
def test_comparison_is_valid_or_refused(case, grouping, penalty, is_paired):
    with open_case(case) as (table, options):
        comparison = gs.compare(
            table,
            GROUP_GENERATORS[grouping](case.row_count),
            paired=np.arange(case.row_count) // 2 if is_paired else None,
            penalty=penalty,
            n_permutations=RESAMPLE_COUNT,
            **options,
        )
        assert 0 < comparison.pvalue <= 1
        assert_valid_table(comparison.edges)
        assert_valid_table(comparison.centrality)
        check_summary(comparison, table, options)
