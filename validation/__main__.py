"""Check the manual's statistical claims on random scenarios. Exits with 1 if one does not hold."""

import argparse
import math
import sys
from pathlib import Path

from validation.claims import CLAIMS
from validation.report import (
    format_refusals,
    format_table,
    format_worst_scenarios,
    tabulate_limits,
)
from validation.runner import Settings, measure_claim
from validation.scenario import draw_scenario, draw_scenarios


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m validation", description=__doc__)
    parser.add_argument("--claims", nargs="+", choices=CLAIMS, default=list(CLAIMS))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=500, help="random scenarios for each claim")
    parser.add_argument("--only", nargs="+", help='the scenarios to run, such as "0:17"')
    parser.add_argument("--methods", nargs="+", help="only the random scenarios with these methods")
    parser.add_argument("--budget", type=float, default=500, help="milliseconds for a scenario")
    parser.add_argument(
        "--max-cost", type=float, default=math.inf, help="milliseconds of one replicate, at most"
    )
    parser.add_argument("--reruns", type=int, default=2, help="stages for the worst scenarios")
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--output", type=Path, help="a directory for each claim's CSV table")
    parser.add_argument(
        "--unmodelled",
        action="store_true",
        help="run the scenarios for which no method is consistent, in place of the others",
    )
    return parser.parse_args()


def select_scenarios(claim, arguments):
    """Return the scenarios named in `--only`, or else the fixed ones and `--count` random ones."""
    if arguments.only:
        fixed = [scenario for scenario in claim.fixed_scenarios if scenario.name in arguments.only]
        names = [name for name in arguments.only if ":" in name]
        return fixed + [draw_scenario(*map(int, name.split(":"))) for name in names]
    is_modelled = not arguments.unmodelled

    def is_eligible(scenario):
        has_method = not arguments.methods or scenario.study.method in arguments.methods
        return (
            has_method
            and claim.is_applicable(scenario)
            and claim.cost(scenario) <= arguments.max_cost
        )

    drawn = draw_scenarios(arguments.seed, is_eligible, arguments.count, is_modelled=is_modelled)
    return [*claim.fixed_scenarios, *drawn] if is_modelled and not arguments.methods else drawn


def check_claim(claim, arguments):
    """Print the claim's report, and return whether it holds."""
    scenarios = select_scenarios(claim, arguments)
    if not scenarios:
        return True
    settings = Settings(arguments.seed, arguments.budget, arguments.reruns, arguments.jobs)
    measurements = measure_claim(claim, scenarios, settings)
    table = tabulate_limits(claim, measurements)
    print(f"\n## {claim.name}: {claim.statement}\n")
    print(format_table(table))
    print(format_refusals(measurements))
    print("Worst scenarios:")
    print(format_worst_scenarios(claim, scenarios, measurements), flush=True)
    if arguments.output:
        arguments.output.mkdir(parents=True, exist_ok=True)
        descriptions = [scenario.format_settings() for scenario in scenarios]
        measurements.final.assign(scenario=descriptions).to_csv(
            arguments.output / f"{claim.name}.csv"
        )
    return table["holds"].all()


if __name__ == "__main__":
    arguments = parse_arguments()
    results = [check_claim(CLAIMS[name], arguments) for name in arguments.claims]
    sys.exit(0 if all(results) else 1)
