"""Check that the sampler has the stated posterior: `python -m validation.posterior_exactness`.

Each observation model is checked on three variables, in two ways that share no code with it:

- Quadrature. Draws from the prior are weighted by the likelihood, in which any latent values are
  integrated out in closed form or by Gaussian quadrature.
- Simulation-based calibration. The rank of a prior draw among the posterior's is uniform.

Both need a proper prior, so the diagonal's is narrower here than in the package.
"""

import argparse
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.polynomial.hermite_e import hermegauss
from numpy.polynomial.legendre import leggauss
from scipy import stats
from scipy.special import gammaln, logsumexp, ndtr, ndtri

from glassostat._covariance.latent_intervals import LatentIntervals
from glassostat._kernels.precision_moves import GaussianLikelihood
from glassostat._models.posterior import observation_models as models
from glassostat._models.posterior.chain import Chain
from glassostat._models.posterior.count_model import DROPOUT_PSEUDO_COUNTS, CountModel
from glassostat._models.posterior.prior import build_prior

P = 3
PAIRS = np.triu_indices(P, 1)
DIAGONAL_PRIOR = models.DiagonalPrior.from_constants(P, shape=4.0, rate=3.0)
ODDS_FACTORS = np.array([[0, 1, 0.5], [1, 0, 3], [0.5, 3, 0]])
SCALE_PRECISION_PRIOR = np.array([4.0, 0.8])  # wider than the package's, to expose errors in scales
PRIOR_NOBS = 30  # sets the slabs
OUTER_THRESHOLD = 0.7  # of a four-level item, whose middle threshold is uniform between ± this


class Parameters(NamedTuple):
    """Draws of Θ, shape (count, P, P), and of each observation model's parameter."""

    theta: np.ndarray
    tail_df: np.ndarray
    threshold: np.ndarray
    dropout_probability: np.ndarray


def build_test_prior():
    """Return the package's prior, with `DIAGONAL_PRIOR`, widely varying scales and unequal odds."""
    model = models.ScatterModel(GaussianLikelihood(np.eye(P), PRIOR_NOBS))
    model.diagonal_prior = DIAGONAL_PRIOR
    return build_prior(ODDS_FACTORS, model)._replace(scale_precision_prior=SCALE_PRECISION_PRIOR)


def _draw_node_values(precision_prior, count, rng):
    """Draw log-normal values, shape (count, P), whose precision has the Gamma `precision_prior`."""
    shape, rate = precision_prior
    return rng.lognormal(0, rng.gamma(shape, 1 / rate, (count, 1)) ** -0.5, (count, P))


def draw_parameters(count, rng):
    """Draw `count` times from the hierarchical prior, and keep the positive definite matrices."""
    prior = build_test_prior()
    i, j = PAIRS
    components = rng.choice(len(prior.component_weights), count, p=prior.component_weights)
    density_gammas = rng.gamma(prior.density_pseudo_counts, size=(count, 2))
    factors = _draw_node_values(prior.node_precision_prior, count, rng)
    scales = _draw_node_values(prior.scale_precision_prior, count, rng)
    odds = density_gammas[:, :1] / density_gammas[:, 1:] * factors[:, i] * factors[:, j]
    odds *= ODDS_FACTORS[i, j]
    cumulative_weights = rng.gamma(prior.slab_pseudo_counts[components]).cumsum(axis=1)
    cumulative_weights /= cumulative_weights[:, -1:]
    labels = (rng.random((count, len(i), 1)) > cumulative_weights[:, None, :-1]).sum(axis=2)
    partials = rng.normal(prior.slab_means[labels], np.sqrt(prior.slab_variances[labels]))
    partials *= scales[:, i] * scales[:, j] * (rng.random(odds.shape) < odds / (1 + odds))
    theta = np.tile(np.eye(P), (count, 1, 1))
    theta[:, i, j] = theta[:, j, i] = -partials
    theta = theta[np.linalg.eigvalsh(theta)[:, 0] > 0]
    count = len(theta)
    roots = np.sqrt(rng.gamma(DIAGONAL_PRIOR.shapes, 1 / DIAGONAL_PRIOR.rates, (count, P)))
    return Parameters(
        theta=theta * roots[:, :, None] * roots[:, None, :],
        tail_df=np.exp(rng.uniform(*np.log(models.TAIL_DF_RANGE), count)),
        threshold=rng.uniform(-OUTER_THRESHOLD, OUTER_THRESHOLD, count),
        dropout_probability=rng.beta(*DROPOUT_PSEUDO_COUNTS, count),
    )


def _build_design(n, regressor_count=0):
    return models.RowDesign(np.ones((regressor_count, n)), np.ones(n), 1.0, n)


class GaussianCase:
    """Complete rows. The other cases override how they are observed."""

    node_count = 200_000  # for a quick quadrature; a flatter likelihood needs fewer

    def observe_rows(self, latent, truth, rng):
        return latent

    def build_model(self, values):
        return models.ScatterModel(GaussianLikelihood(values.T @ values, float(len(values))))

    def compute_log_likelihoods(self, values, draws):
        traces = np.einsum("ij,dij->d", values.T @ values, draws.theta)
        return (len(values) * np.linalg.slogdet(draws.theta)[1] - traces) / 2


class MissingCase(GaussianCase):
    """Unknown means, and a last column that is missing where the first is above its median."""

    def observe_rows(self, latent, truth, rng):
        latent[latent[:, 0] > np.median(latent[:, 0]), -1] = np.nan
        return latent

    def build_model(self, values):
        design = _build_design(len(values), regressor_count=1)
        return models.BoundedRowModel(LatentIntervals.from_scores(values), design)

    def compute_log_likelihoods(self, values, draws):
        """Factorise into the first two columns and a regression, each with a flat intercept."""
        marginal = np.linalg.inv(np.linalg.inv(draws.theta)[:, :2, :2])
        centered = values[:, :2] - values[:, :2].mean(axis=0)
        result = (len(values) - 1) * np.linalg.slogdet(marginal)[1]
        result -= np.einsum("ij,dij->d", centered.T @ centered, marginal)
        complete = values[~np.isnan(values[:, -1])]
        scaled_residuals = draws.theta[:, -1] @ (complete - complete.mean(axis=0)).T
        result += (len(complete) - 1) * np.log(draws.theta[:, -1, -1])
        return (result - (scaled_residuals**2).sum(axis=1) / draws.theta[:, -1, -1]) / 2


class StudentCase(GaussianCase):
    """Multivariate t rows."""

    def observe_rows(self, latent, truth, rng):
        return latent * np.sqrt(truth.tail_df / rng.chisquare(truth.tail_df, (len(latent), 1)))

    def build_model(self, values):
        return models.StudentModel(LatentIntervals.from_scores(values), _build_design(len(values)))

    def compute_log_likelihoods(self, values, draws):
        df = draws.tail_df
        distances = np.einsum("ni,dij,nj->dn", values, draws.theta, values, optimize=True)
        constants = gammaln((df + P) / 2) - gammaln(df / 2) - P / 2 * np.log(df)
        constants += np.linalg.slogdet(draws.theta)[1] / 2
        return len(values) * constants - (df + P) / 2 * np.log1p(distances / df[:, None]).sum(
            axis=1
        )


class CopulaCase(GaussianCase):
    """A continuous column, a binary item, and a four-level item with an unknown threshold."""

    node_count = 40_000

    @staticmethod
    def list_thresholds(threshold):
        return np.array(
            np.broadcast_arrays(-np.inf, -OUTER_THRESHOLD, threshold, OUTER_THRESHOLD, np.inf)
        )

    def observe_rows(self, latent, truth, rng):
        latent[:, 1] = latent[:, 1] > 0
        latent[:, 2] = self.list_thresholds(truth.threshold).searchsorted(latent[:, 2]) - 1
        return latent

    def build_model(self, values):
        thresholds = self.list_thresholds(0.0)
        codes = values[:, 2].astype(int)
        lower = np.c_[values[:, 0], np.where(values[:, 1], 0, -np.inf), thresholds[codes]]
        upper = np.c_[values[:, 0], np.where(values[:, 1], np.inf, 0), thresholds[codes + 1]]
        intervals = LatentIntervals(lower, upper, np.clip(0, lower, upper))
        model = models.BoundedRowModel(intervals, _build_design(len(values)))
        model.bounds.codes[2] = codes
        model.bounds.level_counts[2] = 4
        model.bounds.thresholds[2, :5] = thresholds
        return model

    def compute_log_likelihoods(self, values, draws):
        """Integrate over the binary item's quantiles, given the continuous column."""
        nodes, weights = leggauss(8)
        root = np.linalg.cholesky(np.linalg.inv(draws.theta)).transpose(1, 2, 0)
        thresholds = self.list_thresholds(draws.threshold)
        result = -len(values) * np.log(root[0, 0])
        for value, is_positive, code in values:
            first = value / root[0, 0]
            sign = 1 if is_positive else -1
            mass = ndtr(sign * root[1, 0] * first / root[1, 1]) + 1e-300
            second = -sign * ndtri(mass * (nodes[:, None] + 1) / 2)
            centers = root[2, 0] * first + root[2, 1] * second
            lower, upper = ndtr((thresholds[int(code) :][:2, None] - centers) / root[2, 2])
            result += np.log(mass * (weights @ (upper - lower)) + 1e-300) - first**2 / 2
        return result


class CountCase(GaussianCase):
    """Counts, which under a flat prior on the row effects are multinomial given their total.

    No row consists of dropouts alone. The model ignores that, which changes a row's likelihood
    by about 0.1%.
    """

    node_count = 20_000

    def observe_rows(self, latent, truth, rng):
        rates = np.exp(latent - latent.max(axis=1, keepdims=True))
        is_dropout = np.ones(rates.shape, bool)
        while (is_empty := is_dropout.all(axis=1)).any():
            is_dropout[is_empty] = rng.random((is_empty.sum(), P)) < truth.dropout_probability
        rates[is_dropout] = 0
        return rng.multinomial(4, rates / rates.sum(axis=1, keepdims=True)).astype(float)

    def build_model(self, values):
        return CountModel(values, np.ones(P), _build_design(len(values)))

    def compute_log_likelihoods(self, values, draws):
        """Integrate over the two log ratios to the last variable, and sum over the dropouts."""
        nodes, weights = hermegauss(10)
        grid = np.array(np.meshgrid(nodes, nodes)).reshape(2, -1)
        contrasts = np.c_[np.eye(2), -np.ones(2)]
        root = np.linalg.cholesky(contrasts @ np.linalg.inv(draws.theta) @ contrasts.T)
        log_ratios = np.clip(root @ grid, -100, 100)
        rates = np.r_[np.exp(log_ratios).transpose(1, 0, 2), np.ones_like(log_ratios[None, :, 0])]
        odds = draws.dropout_probability[:, None] / (1 - draws.dropout_probability[:, None])
        result = values.size * np.log1p(-draws.dropout_probability)
        for counts, frequency in zip(*np.unique(values, axis=0, return_counts=True), strict=True):
            probabilities = 0
            for is_kept in product(*([True] if count else [True, False] for count in counts)):
                log_totals = np.log(rates[list(is_kept)].sum(axis=0))
                multinomial = np.exp(counts[:2] @ log_ratios - counts.sum() * log_totals)
                probabilities += odds ** (P - sum(is_kept)) * multinomial
            result += frequency * np.log(probabilities @ np.outer(weights, weights).ravel())
        return result


CASES = {
    "gaussian": GaussianCase(),
    "missing": MissingCase(),
    "student_t": StudentCase(),
    "copula": CopulaCase(),
    "counts": CountCase(),
}


def simulate_values(case, truth, n, rng):
    """Draw n rows, given one draw of the parameters."""
    latent = rng.multivariate_normal(np.zeros(P), np.linalg.inv(truth.theta), n)
    return case.observe_rows(latent, truth, rng)


def run_chain(case, values, draw_count, thinning, rng):
    """Return draws of Θ from a chain that starts at the identity, and the chain."""
    model = case.build_model(values)
    model.diagonal_prior = DIAGONAL_PRIOR
    block_pairs = np.ascontiguousarray(np.transpose(PAIRS)[:2])
    chain = Chain(np.eye(P), model, build_test_prior(), block_pairs, 2, rng.integers(2**31))
    for _ in range(50):
        chain.run_iteration()
    chain.discard_draws()
    draws = []
    for _ in range(draw_count):
        for _ in range(thinning):
            chain.run_iteration()
        draws.append(chain.state.theta.copy())
    return np.array(draws), chain


def compute_statistics(theta):
    """Return the partial correlations and the log diagonal, shape (count, 2·P)."""
    i, j = PAIRS
    diagonal = theta.diagonal(axis1=1, axis2=2)
    return np.c_[-theta[:, i, j] / np.sqrt(diagonal[:, i] * diagonal[:, j]), np.log(diagonal)]


def compare_with_quadrature(case, node_count, draw_count, rng):
    """Return the largest errors of the edge probabilities, and of the means of the statistics."""
    theta = np.array([[1.5, -0.8, 0], [-0.8, 1.5, 0.4], [0, 0.4, 1]])
    values = simulate_values(case, Parameters(theta, 3.0, 0.3, 0.2), 10, rng)
    nodes = draw_parameters(node_count, rng)
    batches = zip(*(np.array_split(field, node_count // 10_000) for field in nodes), strict=True)
    log_weights = np.concatenate(
        [case.compute_log_likelihoods(values, Parameters(*batch)) for batch in batches]
    )
    weights = np.exp(log_weights - logsumexp(log_weights))
    expected_statistics = compute_statistics(nodes.theta)
    draws, chain = run_chain(case, values, draw_count, 1, rng)
    sums = chain.state.edge_sums[..., :2].sum(axis=2)
    probabilities = (sums + sums.T)[PAIRS] / chain.sweep_count
    errors = np.abs(compute_statistics(draws).mean(axis=0) - weights @ expected_statistics)
    return {
        "probability": np.abs(probabilities - weights @ (expected_statistics[:, :P] != 0)).max(),
        "partial correlation": errors[:P].max(),
        "log diagonal": errors[P:].max(),
    }


def compute_calibration_pvalue(case, replicate_count, rng):
    """Test that the ranks are uniform, with Bonferroni's correction over the statistics."""
    draw_count = 9
    parameters = draw_parameters(2 * replicate_count, rng)
    ranks = []
    for truth in list(map(Parameters, *parameters))[:replicate_count]:
        draws, _ = run_chain(case, simulate_values(case, truth, 15, rng), draw_count, 10, rng)
        statistics = compute_statistics(np.r_[truth.theta[None], draws])
        statistics += 1e-12 * rng.standard_normal(statistics.shape)  # breaks the ties at 0
        ranks.append((statistics[1:] < statistics[0]).sum(axis=0))
    counts = [np.bincount(column, minlength=draw_count + 1) for column in np.transpose(ranks)]
    return min(2 * P * stats.chisquare(counts, axis=1).pvalue.min(), 1)


def main():
    """Print both checks for every observation model."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    rng = np.random.default_rng(parser.parse_args().seed)
    rows = {
        name: compare_with_quadrature(case, 5 * case.node_count, 15_000, rng)
        | {"calibration p-value": compute_calibration_pvalue(case, 250, rng)}
        for name, case in CASES.items()
    }
    print(pd.DataFrame(rows).T.round(4).to_string())


if __name__ == "__main__":
    main()
