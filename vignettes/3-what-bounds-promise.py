# %% [markdown]
# # What do the bounds promise, and how many rows are needed?
#
# Take an easy problem: a chain of 64 variables with correlation 0.2, and 1000 Gaussian rows.

# %%
import os

import numpy as np

import glassostat as gs

trials = 4 if os.environ.get("QUICK") else 100
truth = gs.simulate.chain(64, 0.2)
fit = gs.GraphicalModel(truth.sample(1000, seed=0)).fit("rate")
bounds = fit.bounds()
print(bounds.summary())

# %% [markdown]
# The report keeps three things apart.
#
# 1. The optimisation error is proved, and negligible. It says nothing about the truth.
# 2. The statistical bounds come from the data, and hold at their level in simulation.
# 3. The paper's theorem does not apply: it asks for vastly more rows.
#
# Here we know the truth, so we can check the second part.

# %%
errors = []
for seed in range(trials):
    other = gs.GraphicalModel(truth.sample(1000, seed=seed)).fit("rate")
    errors.append(
        [
            np.abs(other.precision - truth.precision).max(axis=None),
            other.bounds().precision_max_error,
        ]
    )
error, bound = np.transpose(errors)
print(
    f"covered in {np.mean(error <= bound):.0%}; median bound / error = "
    f"{np.median(bound / error):.1f}"
)

# %% [markdown]
# ## The theorem is true, but not at this n
#
# With the true constants, it needs about 10¹⁴ rows. We can draw a sample covariance of that size
# from the Wishart distribution, and there its bound holds.

# %%
n = int(1.01 * gs.theory.guarantee(truth, 1000).required_nobs_selection)
promise = gs.theory.guarantee(truth, n)
model = gs.GraphicalModel.from_covariance(truth.sample_covariance(n, seed=0), standardize=False)
error = np.abs(model.fit(promise.penalty, tol=1e-16).precision - truth.precision).max(axis=None)
print(f"n = {n:.1e}, holds: {promise.holds}, bound {promise.max_error:.1e}, error {error:.1e}")

# %% [markdown]
# ## The rows that it really takes
#
# To plan a study, simulate. The population can also be a pilot study's fit.

# %%
plan = gs.simulate.plan(truth, goal="sensitivity", target=0.9, trials=trials)
print(plan.nobs)
ax = plan.table.plot()

# %% [markdown]
# A few hundred rows find 90% of the edges. The exact graph, with no edge missed and none false,
# takes several times as many: for that, plan with `goal="success"`.
