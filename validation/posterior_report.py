"""The figures that pool pairs over scenarios, or compare estimators.

Run `python -m validation.posterior_report`. It prints the calibration of both kinds of probability,
and the errors of the posterior beside those of the default, CV and EBIC, on the same samples.
"""

import argparse
import warnings

import numpy as np
import pandas as pd

from validation.claims import posterior as claims
from validation.scenario import draw_scenarios

_BIN_COUNT = 10
_RULES = {"default": "auto", "CV": "cv", "EBIC": "ebic"}


def measure_sample(scenario, rng):
    """Return one sample's metrics, and a table of its pairs with both probabilities."""
    results = claims.sample_scenario(scenario, rng)
    fit, posterior, pairs = results
    metrics = claims.measure_posterior(scenario, results)
    # With the fit's own method, so that all estimate the same matrix.
    estimates = {name: fit.model.fit(rule) for name, rule in _RULES.items()}
    strengths = {
        name: estimate.centrality()["strength"].to_numpy() for name, estimate in estimates.items()
    }
    strengths["posterior"] = posterior.centrality("strength")["estimate"].to_numpy()
    true_strengths = claims.compute_true_strengths(scenario)
    for name, estimate in (estimates | {"posterior": posterior}).items():
        metrics[f"loss of {name}"] = claims.compute_divergence(estimate, scenario)
        metrics[f"strength error of {name}"] = (
            np.mean((strengths[name] - true_strengths) ** 2) ** 0.5
        )
    search = fit.edges.set_index(["source", "target"])["probability"].rename("search")
    pairs = pairs.join(search, on=["source", "target"]).rename(columns={"probability": "posterior"})
    labels = {"scenario": scenario.name, "family": scenario.family}
    return metrics | labels, pairs.assign(is_edge=pairs["truth"] != 0, **labels)


def measure_scenarios(scenarios, replicate_count, seed):
    """Return a table of the metrics of the samples that are not refused, and one of their pairs."""
    rows = []
    pair_tables = []
    for index, scenario in enumerate(scenarios):
        for rng in np.random.default_rng([seed, index]).spawn(replicate_count):
            try:
                metrics, pairs = measure_sample(scenario, rng)
            except ValueError as error:
                print(f"Refused: {scenario.format_settings()}: {error}")
                continue
            rows.append(metrics)
            pair_tables.append(pairs)
    return pd.DataFrame(rows), pd.concat(pair_tables, ignore_index=True)


def tabulate_calibration(pairs, column):
    """Return the mean probability, the fraction of real edges and the count in each bin."""
    bins = np.minimum(pairs[column] * _BIN_COUNT // 1, _BIN_COUNT - 1)
    columns = {"predicted": (column, "mean"), "observed": ("is_edge", "mean")}
    return pairs.groupby(bins).agg(**columns, pairs=("is_edge", "size"))


def compare_estimators(samples):
    """Return the geometric means, over scenarios, of the posterior's errors over the others'.

    The empty graph is left out, since a latent method's empty fit has no error at all.
    """
    means = samples[samples["family"] != "empty"].groupby("scenario").mean(numeric_only=True)
    ratios = {}
    for measure in ("loss", "strength error"):
        others = pd.DataFrame({name: means[f"{measure} of {name}"] for name in _RULES})
        others["better of default and CV"] = others[["default", "CV"]].min(axis=1)
        log_ratios = -np.log(others.div(means[f"{measure} of posterior"], axis=0))
        ratios[measure] = np.exp(log_ratios.mean())
        ratios[f"{measure}, worst"] = np.exp(log_ratios.max())
    return pd.DataFrame(ratios)


def print_report(title, samples, pairs):
    """Print the claim's metrics, the calibration and the comparison."""
    metrics = samples[[limit.metric for limit in claims.CLAIMS[0].limits]]
    by_scenario = metrics.groupby(samples["scenario"]).mean()
    tables = [by_scenario.agg(["mean", "min", "max"]).T, compare_estimators(samples)]
    tables += [tabulate_calibration(pairs, column).T for column in ("posterior", "search")]
    print(f"\n{title}: {len(by_scenario)} scenarios")
    for table in tables:
        print(table.round(3).to_string(), end="\n\n", flush=True)


def main():
    """Report the random scenarios, those without a factor, and each fixed scenario."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--scenarios", type=int, default=150)
    parser.add_argument("--replicates", type=int, default=2, help="of each random scenario")
    parser.add_argument("--fixed-replicates", type=int, default=20)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    claim = claims.CLAIMS[0]
    scenarios = draw_scenarios(options.seed, claim.is_applicable, options.scenarios)
    if scenarios:
        tables = measure_scenarios(scenarios, options.replicates, options.seed)
        print_report("All families", *tables)
        print_report(
            "Without a factor", *(table[table["family"] != "one factor"] for table in tables)
        )
    for scenario in claim.fixed_scenarios if options.fixed_replicates else ():
        samples, pairs = measure_scenarios([scenario], options.fixed_replicates, options.seed)
        print_report(scenario.name, samples, pairs)
        is_present = pairs["evidence"] == "present"
        print(f"Fraction of the edges that are present: {is_present[pairs['is_edge']].mean():.3f}")


if __name__ == "__main__":
    main()
