# %% [markdown]
# # Which species live together? A network from counts
#
# A table of counts has a row for each sample and a column for each species or gene. Some samples
# are larger, or are sequenced more deeply, so all of their counts are high. That makes unrelated
# columns correlate. We simulate such a table, so that we can count the false edges.
#
# The log abundances of 40 species follow a sparse random graph. Some species are much rarer than
# others, and each of the 500 samples has its own depth.

# %%
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import glassostat as gs

rng = np.random.default_rng(0)
truth = gs.simulate.random(40, degree=2, seed=0)
log_abundances = truth.sample(500, seed=0)
log_abundances = log_abundances / log_abundances.std() + rng.normal(0, 1, size=40)
depths = rng.lognormal(2, 0.8, size=(500, 1))
counts = pd.DataFrame(rng.poisson(depths * np.exp(log_abundances)))
print(truth)
print(f"{(counts == 0).mean(axis=None):.0%} of the counts are 0")

# %% [markdown]
# ## Give it the raw counts
#
# We compare the default with three common ways to prepare such data for a Gaussian model.

# %%
log_counts = np.log1p(counts)
prepared_tables = {
    "log counts": log_counts,
    "proportions": counts.div(counts.sum(axis=1), axis=0),
    "centred log-ratios": log_counts.sub(log_counts.mean(axis=1), axis=0),
}
with warnings.catch_warnings():
    warnings.simplefilter("ignore", gs.DataWarning)  # it recommends method="counts"
    fits = {
        name: gs.GraphicalModel(table, method="pearson").fit()
        for name, table in prepared_tables.items()
    }
default_fit = gs.GraphicalModel(counts).fit()
fits[f"default ({default_fit.method})"] = default_fit


def count_edges(fit):
    is_true = truth.precision[fit.edges.source, fit.edges.target] != 0
    return {"true edges": is_true.sum(), "false edges": (~is_true).sum()}


print(pd.DataFrame({name: count_edges(fit) for name, fit in fits.items()}).T)

# %% [markdown]
# Log counts keep the depth, which links everything. Proportions and log-ratios remove it, but their
# rows have a fixed sum, and that links the columns too. The default recognises the counts, and
# models the depth and the sampling noise instead of transforming them away.

# %%
figure = plt.figure(figsize=(12, 5.5), layout="constrained")
shown_fits = {"Centred log-ratios": fits["centred log-ratios"], "Counts": default_fit}
axes = gs.plot_fits(shown_fits, figure.subplots(1, 2), layout=default_fit.layout())

# %% [markdown]
# ## A batch effect
#
# Suppose that half of the samples were processed with a kit that recovers some species better than
# others. Species that it favours then correlate. A covariate removes that, as in any model. For
# data that you know to be counts, also name the method.

# %%
batch = pd.Series(["old kit", "new kit"] * 250, name="batch")
log_efficiencies = np.outer(batch == "new kit", rng.normal(0, 1, size=40))
batch_counts = pd.DataFrame(rng.poisson(depths * np.exp(log_abundances + log_efficiencies)))
batch_fits = {
    "batch ignored": gs.GraphicalModel(batch_counts, method="counts").fit(),
    "batch as a covariate": gs.GraphicalModel(
        batch_counts, method="counts", covariates=batch
    ).fit(),
}
print(pd.DataFrame({name: count_edges(fit) for name, fit in batch_fits.items()}).T)

# %% [markdown]
# ## How strong is each edge?
#
# The estimates describe the log abundances, without the sampling noise, so we can compare their
# intervals with the true partial correlations.

# %%
intervals = default_fit.inference()
scale = np.sqrt(truth.precision.diagonal())
true_values = (-truth.precision / np.outer(scale, scale))[intervals.source, intervals.target]
is_covered = (intervals.partial_lower <= true_values) & (true_values <= intervals.partial_upper)
print(f"{is_covered.mean():.0%} of all pairs' 95% intervals contain the truth")
print(f"{is_covered[true_values != 0].mean():.0%} of the true edges' intervals do")

# %% [markdown]
# These data follow the method's own model. Real tables often have fewer rows, more zeros and extra
# noise, and then fewer edges are found and more are false: the manual's page on counts lists those
# limits. An edge is also not an interaction, because an unmeasured habitat or diet would give one
# too.
