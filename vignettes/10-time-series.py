# %% [markdown]
# # What moves together in the economy? A network from a time series
#
# statsmodels ships quarterly figures for the United States from 1959 to 2009, which come from the
# Federal Reserve Bank of St. Louis and the Bureau of Labor Statistics. Each quarter resembles the
# last, so the rows are not independent.

# %%
import os
import warnings

import numpy as np
import pandas as pd
from statsmodels.datasets import macrodata

import glassostat as gs

repeats = 10 if os.environ.get("QUICK") else 200
amounts = {
    "realcons": "consumption",
    "realinv": "investment",
    "realgovt": "government",
    "realdpi": "income",
    "m1": "money",
    "cpi": "prices",
}
rates = {"unemp": "unemployment", "tbilrate": "interest"}
quarters = macrodata.load_pandas().data
levels = np.log(quarters[list(amounts)]).join(quarters[list(rates)]).rename(columns=amounts | rates)

with warnings.catch_warnings(record=True) as caught:
    gs.GraphicalModel(levels)
print(caught[0].message)

# %% [markdown]
# ## Remove the trends
#
# Nearly all of these grew for fifty years, so their levels correlate whether or not they are
# related. We use the changes from one quarter to the next.

# %%
changes = levels.diff().dropna()
fit = gs.GraphicalModel(changes).fit()
print(fit.summary())
ax = fit.plot()

# %% [markdown]
# Unemployment falls in the quarters in which investment and consumption rise, and interest rates
# fall when it rises. These are ties within a quarter; they do not say what leads.
#
# The last note of the summary matters. The changes still persist a little, and a few quarters are
# extreme, so the 202 rows count for about half as many. We did not have to ask for that.
#
# ## What if that were ignored?
#
# We can make data with no network at all, but with the same persistence: rotate each column in time
# by its own random amount. Any edge is then false.

# %%
rng, counts = np.random.default_rng(0), []
for _ in range(repeats):
    shifts = 25 * rng.permutation(8) + rng.integers(10, size=8)  # years apart
    rotated = np.transpose([np.roll(changes[x], by) for x, by in zip(changes, shifts, strict=True)])
    models = {
        "as a series": gs.GraphicalModel(rotated),
        "as independent rows": gs.GraphicalModel(rotated, serial=False),
    }
    counts.append({name: model.fit().n_edges for name, model in models.items()})
print("False edges:", pd.DataFrame(counts).mean().round(2).to_dict())

# %% [markdown]
# ## Intervals and stability
#
# The intervals are widened for the persistence, and the bootstrap draws runs of quarters.

# %%
ax = fit.plot_intervals(top=10)
stability = fit.bootstrap(repeats)
print(stability.unit)
print(stability.edges[["source", "target", "selected", "inclusion"]].head(7).round(2))

# %% [markdown]
# ## Did the network change?
#
# The economy was calmer after 1984. `compare` removes each period's means and scales, and shuffles
# long runs of quarters between the two.

# %%
late = (quarters.year >= 1984)[changes.index].map({False: "before 1984", True: "from 1984"})
print(gs.compare(changes, by=late, n_permutations=5 * repeats))

# %% [markdown]
# There is no clear sign of a change, though so few quarters could reveal only a large one.
