# %% [markdown]
# # Is a missing edge absent, or only undetected?
#
# A graph omits a pair if its edge is zero, but also if the sample is too small to show the edge.
# The posterior distinguishes those cases. We use the ten items of psych's `bfi` that measure
# conscientiousness (C1 to C5) and neuroticism (N1 to N5), and start with a pilot of 150 people.

# %%
import matplotlib.pyplot as plt
import pandas as pd

import glassostat as gs
from glassostat import r

items = r.dataset("bfi", "psych").filter(regex="^[CN][1-5]$")
pilot_fit = gs.GraphicalModel(items[:150], method="copula").fit()
print(f"{pilot_fit.n_edges} of the 45 pairs have an edge")

# %% [markdown]
# We name the copula, which treats the six-point answers as ordinal, so that the pilot and the whole
# sample get the same model.
#
# ## A probability for every pair
#
# The posterior averages over graphs. A pair's `probability` is that of an edge, and its
# `bayes_factor` is how much the data raised the odds of that edge. The `evidence` is "present" or
# "absent" only if both are decisive, and otherwise "inconclusive".

# %%
pilot = pilot_fit.sample_posterior()
columns = ["source", "target", "lower", "upper", "probability", "bayes_factor", "evidence"]
print(pilot.edges.groupby("evidence", observed=True).tail(2)[columns].round(2))

# %% [markdown]
# Read the interval together with the class. For a pair without an edge, it says how large a missed
# edge could be. In the pilot these intervals are wide, so there is little evidence of absence.
#
# ## What more rows decide
#
# Here is the evidence for every pair, in the pilot and among all 2800 people.

# %%
full = gs.GraphicalModel(items, method="copula").fit().sample_posterior()
posteriors = {"150 people": pilot, "2800 people": full}
axes = plt.subplots(1, 2, figsize=(13, 5), layout="constrained")[1]
for ax, (title, posterior) in zip(axes, posteriors.items(), strict=True):
    posterior.plot(ax)
    ax.set_xlabel(title)

# %%
pairs = pilot.edges.merge(full.edges, on=["source", "target"], suffixes=("_pilot", "_full"))
print(pd.crosstab(pairs.evidence_pilot, pairs.evidence_full))
print(
    {
        title: round(float((posterior.edges.upper - posterior.edges.lower).median()), 2)
        for title, posterior in posteriors.items()
    }
)

# %% [markdown]
# Many pairs that the pilot's graph omits have an edge in the whole sample. Reporting them as
# independent would have been wrong. The last line is the median width of an interval: with more
# rows, even an inconclusive pair is known to be weak. "Absent" means too small to detect at this
# sample size, and never exactly zero.
#
# ## Which items are central?
#
# Centralities inherit the uncertainty of all their edges. Where two items' intervals overlap
# widely, do not interpret their order; `difference_test("strength")` compares each pair of items.

# %%
ax = full.plot_centrality(which="strength")

# %% [markdown]
# ## What to report
#
# Check that the chains converged. Then report the numbers of present, inconclusive and absent
# pairs, with the intervals of those that matter to your question. Evidence of absence depends on
# how weak an edge the prior allows, which the manual's page on the posterior describes.

# %%
print(full.converged, full.edges.evidence.value_counts().to_dict())
