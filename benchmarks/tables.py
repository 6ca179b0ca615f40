"""Tables of results."""

import math

import pandas as pd
from joblib import Parallel, delayed


def tabulate_in_parallel(function, argument_tuples):
    """Return a table with the row `function(*arguments)` for each tuple, using all cores."""
    calls = (delayed(function)(*arguments) for arguments in argument_tuples)
    return pd.DataFrame(Parallel(-1)(calls))


def print_table(title, table):
    """Print a table in Markdown."""
    table = pd.DataFrame(table)
    rows = [table.columns, ["---"] * table.shape[1], *table.itertuples(index=False)]
    print(f"\n{title}\n")
    for row in rows:
        print("| " + " | ".join(map(_format_cell, row)) + " |", flush=True)


def _format_cell(value):
    if not isinstance(value, float):
        return str(value)
    if math.isnan(value):
        return ""
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
