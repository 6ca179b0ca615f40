"""Compare a claim's measurements with its limits, and write the result as text."""

import math

import pandas as pd

from validation.claim import is_outside
from validation.runner import sort_worst_first

_MAX_LISTED_COUNT = 8  # scenarios of each metric
_MAX_REFUSAL_LENGTH = 100


def _format_range(limits):
    low, high = limits
    if math.isfinite(low):
        return f"{low:g} to {high:g}" if math.isfinite(high) else f"≥ {low:g}"
    return f"≤ {high:g}" if math.isfinite(high) else ""


def tabulate_limits(claim, measurements):
    """Return a row for each metric, with its mean, its worst value and whether it holds."""
    rows = []
    for limit in claim.limits:
        mean = measurements.first[limit.metric].mean()
        values = sort_worst_first(measurements.final, limit)
        violation_count = int(is_outside(values, limit.each).sum())
        rows.append(
            {
                "metric": limit.metric,
                "scenarios": len(values),
                "mean": mean,
                "limit of mean": _format_range(limit.mean),
                "worst": values.iloc[0] if len(values) else math.nan,
                "limit of each": _format_range(limit.each),
                "outside": violation_count,
                "holds": not (violation_count or is_outside(mean, limit.mean)),
            }
        )
    return pd.DataFrame(rows)


def format_table(table):
    """Return the table as aligned text."""
    return table.to_string(index=False, float_format="{:.3f}".format)


def format_worst_scenarios(claim, scenarios, measurements):
    """List each metric's worst scenario, and any others that are outside its limit."""
    scenarios_by_name = {scenario.name: scenario for scenario in scenarios}
    lines = []
    for limit in claim.limits:
        values = sort_worst_first(measurements.final, limit)
        listed_count = min(max(is_outside(values, limit.each).sum(), 1), _MAX_LISTED_COUNT)
        for name, value in values.iloc[:listed_count].items():
            scenario = scenarios_by_name[name]
            groups = (
                f"; second group: {scenario.format_group_settings()}" if claim.uses_groups else ""
            )
            count = measurements.final.loc[name, "replicates"]
            lines.append(
                f"  {limit.metric} {value:.3f} ({count}×): {scenario.format_settings()}{groups}"
            )
    return "\n".join(lines)


def format_refusals(measurements):
    """State the mean fraction of replicates that were refused, and the commonest reasons."""
    table = measurements.first
    reasons = table["refusal"][table["refusal"] != ""].str[:_MAX_REFUSAL_LENGTH]
    reason_counts = reasons.str.replace(r"\d+", "#", regex=True).value_counts()
    lines = [f"Refused: {table['refused'].mean():.1%} of replicates"]
    lines += [f"  in {count} scenarios: {text}" for text, count in reason_counts[:5].items()]
    return "\n".join(lines)
