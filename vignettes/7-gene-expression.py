# %% [markdown]
# # Can it fit a whole microarray?
#
# Bioconductor's `ALL` has 12,625 probes measured in 128 patients with acute lymphoblastic
# leukaemia (Chiaretti and others). Their correlation matrix would take 1.3 GB, and is never
# formed: the package finds the groups of probes that the penalty separates, and solves each.

# %%
import os

import matplotlib.pyplot as plt
import networkx as nx
from rpy2 import robjects

import glassostat as gs
from glassostat import r

robjects.r("suppressMessages(library(ALL)); data(ALL)")
genes = r.from_r(robjects.r("t(exprs(ALL))"))
lineage = r.from_r(robjects.r("substr(ALL$BT, 1, 1)"))
if os.environ.get("QUICK"):
    genes = genes.iloc[:, :2600]

fit = gs.GraphicalModel(genes).fit(0.8)
print(fit)
print("largest components:", sorted(map(len, nx.connected_components(fit.graph)))[::-1][:5])
print(fit.edges.head(8))

# %% [markdown]
# One large component holds most of the edges, and the rest are small. The partial correlations
# are shrunk by the large penalty; `fit.refit()` would undo that. `edges`, `graph` and
# `sparse_precision` stay sparse, while `precision` would be dense.
#
# ## Adjust for what you know
#
# The patients have B-cell or T-cell disease, and any two probes that differ between those look
# related. Among the 200 most variable probes, regressing the lineage out removes most edges.

# %%
top = genes[genes.var().nlargest(200).index]
fits = {
    "As measured": gs.GraphicalModel(top).fit(0.5),
    "Adjusted for lineage": gs.GraphicalModel(top, covariates=lineage).fit(0.5),
}
difference = top[lineage == "T"].mean() - top[lineage == "B"].mean()
marks = difference.abs().gt(1.5).map({True: "marks lineage", False: "other"})
layout = fits["As measured"].layout()
axes = plt.subplots(1, 2, figsize=(12, 4.8), layout="constrained")[1]
for ax, (title, fit) in zip(axes, fits.items(), strict=True):
    fit.plot(ax, layout=layout, groups=marks, labels=False, isolates=True)
    ax.set_title(f"{title}: {fit.n_edges} edges")

# %% [markdown]
# The edges that go are mostly those among the probes that mark the lineage.
