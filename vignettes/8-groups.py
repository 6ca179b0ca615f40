# %% [markdown]
# # Does a personality network change with age?
#
# `bfi`, from R's psych package, has 2800 people's answers to 25 personality items, five for each of
# five traits. We split the people into three age groups, and ask what their networks share.

# %%
import os

import pandas as pd

import glassostat as gs
from glassostat import r

shuffles = 10 if os.environ.get("QUICK") else 500
bfi = r.dataset("bfi", "psych")
items = bfi.iloc[:, :25]
age = pd.cut(bfi.age, [0, 19, 29, 99], labels=["under 20", "20 to 29", "30 and over"])

separate = {label: gs.GraphicalModel(rows).fit() for label, rows in items.groupby(age)}
graphs = [set(map(frozenset, fit.graph.edges)) for fit in separate.values()]
print("edges:", [len(graph) for graph in graphs])
print("in any group:", len(set.union(*graphs)), " in all:", len(set.intersection(*graphs)))

# %% [markdown]
# Fitted one by one, the groups seem to have little in common. But that is mostly chance: a weak
# edge is found in one sample and missed in the next, and a smaller group shows fewer.
#
# ## Fit them together
#
# A joint fit lets each group borrow evidence from the others, as far as the data show them alike.

# %%
joint = gs.JointModel(items, by=age).fit()
print(joint)
print(joint.edges.head().round(2))

# %%
traits = ["Agreeableness", "Conscientiousness", "Extraversion", "Neuroticism", "Openness"]
axes = joint.plot(groups=[trait for trait in traits for _ in range(5)], threshold=0.1)

# %% [markdown]
# No edge `differs` by more than chance would explain. The figure shows those of at least 0.1. The
# tie between C1, "Am exacting in my work", and C2, "Continue until everything is perfect", seems to
# weaken with age, but among so many edges some will.
#
# ## Does it predict better?
#
# We fit on half of the people, and score the other half. A higher log-likelihood is better. We name
# the method, so that every score is on the same scale.

# %%
train, test = items[::2], items[1::2]
fits = {
    "separate": {
        label: gs.GraphicalModel(rows, method="copula").fit() for label, rows in train.groupby(age)
    },
    "joint": gs.JointModel(train, by=age[::2], method="copula").fit().fits,
}
scores = {
    name: {label: own[label].score(rows) for label, rows in test.groupby(age)}
    for name, own in fits.items()
}
print(pd.DataFrame(scores).round(2))

# %% [markdown]
# ## Do the networks differ at all?
#
# `differs` tests the edges that the fit found. `compare` tests all pairs by shuffling the groups,
# and allows for the search through them.

# %%
comparison = gs.compare(items, by=age, n_permutations=shuffles)
print(comparison.edges[["source", "target", "difference", "adjusted_pvalue"]].head(3).round(2))

# %% [markdown]
# No difference stands out from chance. We would report one network for all ages.
