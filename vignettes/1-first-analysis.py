# %% [markdown]
# # What goes with a vote, once everything else is held fixed?
#
# The data are 944 respondents of the 1996 American National Election Study, as statsmodels ships
# them. Views and party run from left to right, and `vote` is 1 for Dole.

# %%
from statsmodels.datasets import anes96

import glassostat as gs

names = {
    "selfLR": "own views",
    "ClinLR": "Clinton's views",
    "DoleLR": "Dole's views",
    "PID": "party",
    "vote": "vote",
    "age": "age",
    "educ": "education",
    "income": "income",
    "TVnews": "TV news",
    "logpopul": "town size",
}
voters = anes96.load_pandas().data[list(names)].rename(columns=names)

fit = gs.GraphicalModel(voters).fit()
print(fit.summary())

# %% [markdown]
# ## Read it
#
# An edge joins two variables that stay related when all the others are held fixed. Its partial
# correlation says how strongly, on a scale that does not depend on units. Most of these answers are
# ratings, so the default chose the copula: the edges are between the tendencies behind them.

# %%
ax = fit.plot()

# %%
print(
    voters.corr()["vote"]
    .round(2)
    .to_frame("correlation")
    .assign(partial=fit.partial_correlation["vote"].round(2))
)

# %% [markdown]
# Income is correlated with the vote, but has no edge to it: the link runs through party. Party,
# one's own views and where one places the candidates stay linked to the vote directly.
#
# ## Infer
#
# Being selected is not a test. `inference()` gives every pair an interval and a q-value.

# %%
table = fit.inference()
columns = ["source", "target", "selected", "partial_lower", "partial_upper", "qvalue"]
print(
    table.loc[(table.source == "vote") | (table.target == "vote"), columns]
    .round(3)
    .to_string(index=False)
)

# %%
ax = fit.plot_intervals(top=20)

# %% [markdown]
# The edges from `vote` to party and to the three views have intervals clear of zero. The weak edges
# to town size and education do not. Those are related to several political answers that nearly
# stand in for one another: the graph keeps one such link, while the test, which holds all the
# others fixed, can confirm none. Selection and testing answer different questions.
#
# ## Report
#
# `fit.write_report(path)` writes the methods, the tables and the network as one HTML file, and
# `fit.to_latex()` gives the edges and their intervals for a paper. The bound report says
# how far the matrices can be from the truth. It is in the data's units, so standardise first
# when those differ as much as years and votes do.

# %%
print(gs.GraphicalModel(voters / voters.std()).fit().bounds().summary())
