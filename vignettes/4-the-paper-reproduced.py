# %% [markdown]
# # Do the paper's simulations reproduce?
#
# These are Figures 4 to 9 of Ravikumar, Wainwright, Raskutti and Yu (arXiv:0811.3628): Gaussian
# data, the paper's estimator at the penalty c·√(log p / n), and 100 trials a point. Success is
# the exact signed support. S is drawn from the Wishart distribution.
#
# The paper gives neither c nor its grids of n, so those are our choices, and the curves can be
# compared in shape but not in position. We use c = 2.5 unless stated.

# %%
import os

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import glassostat as gs
from glassostat import simulate

QUICK = bool(os.environ.get("QUICK"))
TRIALS, SIZES, SIDES = (3, [64], [8]) if QUICK else (100, [64, 100, 225, 375], [8, 10, 15, 19])


def simulated(truth, nobs, c=2.5):
    options = {"standardize": False, "center": False, "trials": TRIALS, "n_jobs": -1}
    return simulate.recovery(truth, np.round(nobs), penalty=gs.Rate(c), **options)


def midpoint(table):
    return np.interp(0.5, table.success.cummax(), table.nobs)


def draw(tables, name, divisor, divisor_name):
    axes = plt.subplots(1, 2, figsize=(9, 3.3), sharey=True, layout="constrained")[1]
    for key, table in tables.items():
        axes[0].plot(table.nobs, table.success, "o-", ms=3, label=f"{name} = {key}")
        axes[1].plot(table.nobs / divisor(key), table.success, "o-", ms=3)
    axes[0].set(xlabel="n", ylabel="Success")
    axes[1].set(xlabel=f"n / {divisor_name}")
    axes[0].locator_params("x", nbins=5)
    axes[0].legend(frameon=False)
    plt.show()
    middles = pd.Series({key: midpoint(table) / divisor(key) for key, table in tables.items()})
    print(f"n / {divisor_name} at 50%:", middles.round().to_dict())
    print(f"largest / smallest: {middles.max() / middles.min():.2f}")


def across_p(truths, low, high):
    scan = np.linspace(low, high, 9)
    tables = {len(t.names): simulated(t, scan * np.log(len(t.names))) for t in truths}
    draw(tables, "p", np.log, "log p")


# %% [markdown]
# ## Figures 4 to 6: the rows needed grow as log p
#
# A chain with ρ = 0.2, a star with 40 spokes and ρ = 1/16, and a grid with ω = 0.1. In each, the
# curves spread out against n and fall together against n / log p, as in the paper.

# %%
across_p([simulate.chain(p, 0.2) for p in SIZES], 220, 500)

# %%
across_p([simulate.star(p, 40, 1 / 16) for p in SIZES], 2000, 4600)

# %%
across_p([simulate.grid(side, 0.1) for side in SIDES], 850, 1750)

# %% [markdown]
# ## Figure 7: the rows needed grow with the degree
#
# Stars with p = 200 and ρ = 2.5 / spokes. **Here we differ from the paper**, which suggests
# growth slower than the square of the degree. Our curves fall together against n / spokes²,
# which is what edges of size 2.5 / spokes demand.

# %%
stars = {
    d: simulated(simulate.star(200, d, 2.5 / d), d * d * np.linspace(6, 16, 9))
    for d in ([50] if QUICK else [50, 60, 80, 100])
}
draw(stars, "spokes", np.square, "spokes²")

# %% [markdown]
# ## Figure 8: the complexity K
#
# Chains with p = 120. The paper shows curves that move right as K grows. **That depends on the
# penalty**: at a fixed c, a larger ρ has a larger K but stronger edges, and is found sooner, until
# false edges spoil it. The shift to the right appears when c grows as 1 / α, as the theorem's
# penalty does.

# %%
axes = plt.subplots(1, 2, figsize=(9, 3.3), sharey=True, layout="constrained")[1]
for rho in (0.25, 0.3, 0.35, 0.38):
    truth = simulate.chain(120, rho)
    constants = gs.theory.constants(truth)
    scans = [
        (2.5, np.geomspace(300, 3000, 9)),
        (1.4 / constants.alpha, np.geomspace(800, 12_000, 15)),
    ]
    for ax, (c, nobs) in zip(axes, scans, strict=True):
        table = simulated(truth, nobs, c)
        ax.semilogx(table.nobs, table.success, "o-", ms=3, label=f"K = {constants.complexity:,.0f}")
axes[0].set(xlabel="n", ylabel="Success", title="c = 2.5")
axes[1].set(xlabel="n", title="c = 1.4 / α")
for ax in axes:
    ax.tick_params(which="minor", labelbottom=False)
    ax.set_xticks([300, 1000, 3000, 10_000], ["300", "1,000", "3,000", "10,000"])
axes[0].legend(frameon=False)
plt.show()

# %% [markdown]
# ## Figure 9: the largest error falls as 1 / √n
#
# Stars with ⌈0.1p⌉ spokes and ρ = 2.5 / spokes, at c = 1. The slope on log axes is near −0.5
# once n / log p is in the thousands. **The paper reports it from about 40**; there we find a
# flatter curve, most of all at large p, whose edges are the smallest.

# %%
ax = plt.subplots(figsize=(6, 3.6), layout="constrained")[1]
scan = 4000 * 2.0 ** np.arange(-6, 5)
for p in SIZES:
    spokes = int(np.ceil(0.1 * p))
    errors = simulated(simulate.star(p, spokes, 2.5 / spokes), scan * np.log(p), c=1).max_error
    ax.loglog(scan, errors, "o-", ms=3, label=f"p = {p}")
    early, late = (
        np.polyfit(np.log(scan[part]), np.log(errors[part]), 1)[0]
        for part in (scan <= 4000, scan >= 4000)
    )
    print(f"p = {p}: slope {early:.2f} up to 4,000, and {late:.2f} from 4,000 to 64,000")
ax.set(xlabel="n / log p", ylabel="Largest error")
ax.legend(frameon=False)
plt.show()

# %% [markdown]
# ## The diamond and the star, against neighbourhood selection
#
# With the true covariance and a tiny penalty there is no noise, so a method fails only through
# its incoherence condition. The table has the largest ρ, in steps of 0.005, at which each finds
# the graph.


# %%
def last_success(make, rhos):
    found = {"alpha > 0": [], "graphical lasso": [], "neighbourhoods": []}
    for rho in rhos:
        truth = make(rho)
        model = gs.GraphicalModel.from_covariance(truth.covariance, standardize=False)
        edges = np.triu(truth.precision, 1) != 0
        fitted, regressed = (
            model.fit(1e-4, tol=1e-20).precision,
            model.neighborhoods(1e-4).coefficients.abs(),
        )
        found["alpha > 0"].append(gs.theory.constants(truth).alpha > 0)
        found["graphical lasso"].append(np.array_equal(np.triu(fitted, 1) != 0, edges))
        found["neighbourhoods"].append(
            np.array_equal(np.triu(regressed + regressed.T, 1) != 0, edges)
        )
    return {method: rhos[successes].max() for method, successes in found.items()}


limits = {
    "diamond": last_success(simulate.diamond, np.arange(0.1025, 0.7, 0.005)),
    "star": last_success(lambda rho: simulate.star(4, 3, rho), np.arange(0.1025, 0.99, 0.005)),
}
print(pd.DataFrame(limits).round(4))

# %% [markdown]
# The paper's condition holds up to 0.2071 on the diamond and 0.4142 on the star. It is
# sufficient, not necessary: the graphical lasso works up to 0.2247 and 0.5, where the *signed*
# incoherence reaches 1. Neighbourhood selection goes on to 0.5 on the diamond, and never fails on
# the star, whose scan ends at 0.99.
#
# ## The default, where incoherence fails
#
# Past those limits, the lasso fails at the paper's penalty however many rows there are. We take a
# diamond with ρ = 0.4 and a star with ρ = 0.7, draw real samples, and count the exact graphs. The
# lasso also gets an advantage that no user has: the best of 30 penalties, judged by the truth.


# %%
def successes(truth, n):
    edges, found = truth.precision != 0, []
    for seed in range(TRIALS):
        model = gs.GraphicalModel(truth.sample(n, seed=seed))
        tries = [model.fit("rate")], model.path(), [model.fit()]
        found.append([any(np.array_equal(f.precision != 0, edges) for f in fits) for fits in tries])
    return np.mean(found, axis=0)


nobs = [30, 100, 300, 1000, 3000, 10_000, 30_000]
truths = {"Diamond, ρ = 0.4": simulate.diamond(0.4), "Star, ρ = 0.7": simulate.star(4, 3, 0.7)}
axes = plt.subplots(1, 2, figsize=(9, 3.3), sharey=True, layout="constrained")[1]
for ax, (title, truth) in zip(axes, truths.items(), strict=True):
    methods = ["the lasso at the paper's rate", "the lasso at its best", "the default"]
    table = pd.DataFrame([successes(truth, n) for n in nobs], nobs, methods)
    table.plot(ax=ax, logx=True, marker="o", ms=3, title=title, xlabel="n", ylabel="Success")
    print(f"{title}\n{table.T}\n")
plt.show()

# %% [markdown]
# With many rows the lasso at the paper's rate always fails, since it admits a false edge once the
# penalty is small. On the star, a penalty that stays large would do, if one knew to choose it. On
# the diamond, no penalty is right for long. The default tests each edge given the others, so it
# removes the false ones that the lasso must keep. It is not certain to: on the diamond it keeps the
# one false edge in about a tenth of the samples, which is within its false-discovery rate.
