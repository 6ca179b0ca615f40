# %% [markdown]
# # Is the fast solver right?
#
# Each fit carries a duality gap, which bounds its distance from the optimum. Two independent
# solvers can check it: cvxpy's log-det cone program, and R's glasso. The data are the 25
# personality items of `bfi`, from R's psych package.

# %%
import numpy as np
import pandas as pd

import glassostat as gs
from glassostat import r

model = gs.GraphicalModel(r.dataset("bfi", "psych").iloc[:, :25], missing="drop")
fit = model.fit(0.03)
columns = ["solver", "agrees", "max_difference", "tolerance", "differing_edges"]
print(pd.DataFrame([fit.verify("cvxpy"), fit.verify("r")])[columns])

# %% [markdown]
# The largest difference in an entry is within `tolerance`, the most that the two gaps allow. An
# edge as small as that difference can be in one graph and not the other. A smaller `tol` closes
# the distance:

# %%
reference = model.fit(0.03, solver="r", tol=1e-18)
rows = []
for tol in (1e-4, 1e-8, 1e-12, 1e-16):
    fit = model.fit(0.03, tol=tol)
    difference = np.abs(fit.partial_correlation - reference.partial_correlation).max(axis=None)
    rows.append(
        {"tol": tol, "sweeps": fit.n_iter, "gap": fit.duality_gap, "difference": difference}
    )
print(pd.DataFrame(rows).to_string(index=False, float_format="{:.0e}".format))

# %% [markdown]
# The entries' error goes as the square root of the gap. The default, `tol=1e-8`, gives about five
# digits, far more than sampling error leaves meaningful.
#
# ## An ill-conditioned problem
#
# One common factor with little noise makes every correlation about 0.92.

# %%
rng = np.random.default_rng(0)
hard = gs.GraphicalModel(rng.standard_normal((200, 1)) + 0.3 * rng.standard_normal((200, 30))).fit(
    0.1
)
print(hard.converged, hard.verify().agrees)
