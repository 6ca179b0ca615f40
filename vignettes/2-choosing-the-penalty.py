# %% [markdown]
# # Which rule should choose the penalty?
#
# With a simulated graph we can see what each rule gets right. This one has 40 variables.

# %%
import numpy as np
import pandas as pd

import glassostat as gs

truth = gs.simulate.random(40, seed=1)
train, test = truth.sample(500, seed=1), truth.sample(20_000, seed=2)
model = gs.GraphicalModel(train)
print(truth)
ax = model.path().plot()

# %% [markdown]
# Read from the right, edges enter as the penalty falls: first the real ones, then a band of noise
# near zero. The default starts from a point of this path; every other rule picks one.

# %%
fits = {rule: model.fit(rule) for rule in ("auto", "ebic", "cv", "stars", "rate")}
fits["ebic, pruned"] = fits["ebic"].refit(prune=True)


def judge(fit):
    real = truth.precision[fit.edges.source, fit.edges.target] != 0
    return {
        "penalty": fit.penalty,
        "true edges": real.sum(),
        "false edges": np.sum(~real),
        "held-out score": fit.score(test),
    }


print(
    pd.DataFrame.from_dict({rule: judge(fit) for rule, fit in fits.items()}, orient="index").round(
        3
    )
)

# %% [markdown]
# EBIC and cross-validation score the penalised fit. That fit is shrunk toward zero, so they
# lower the penalty to undo the shrinkage, and let false edges in. Pruning takes them out
# again. The default tests each pair given the other edges instead, so its penalty only says where
# that search began:

# %%
ax = fits["auto"].selection.plot()

# %% [markdown]
# The default returns an unpenalised refit. The edges of the lasso fit that it began from are
# smaller:

# %%
pair = fits["auto"], fits["auto"].penalized
print([round(float(fit.edges.partial_correlation.abs().mean()), 3) for fit in pair])

# %% [markdown]
# Use the default to find a graph, with `gs.Auto(fdr=0.2)` if missing an edge is worse than a false
# one. Use `"ebic"` to match qgraph, and `fit.sample_posterior()` for centralities. On real data
# with many weak dependences, `"cv"` is the rule that predicts best; `fit.score` on held-out rows
# will tell.
