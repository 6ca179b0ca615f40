# %% [markdown]
# # Which companies move together, beyond the market?
#
# `stockdata`, from R's huge package, has five years of daily prices for 452 companies of the S&P
# 500. We take their log returns. The prices are not adjusted for stock splits, which look like
# crashes, so we use the nonparanormal: it depends only on ranks.

# %%
import os

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import glassostat as gs
from glassostat import r

stocks = r.dataset("stockdata", "huge")
tickers, sectors, _ = stocks["info"].to_numpy().T
returns = pd.DataFrame(np.diff(np.log(stocks["data"]), axis=0), columns=tickers)
sector = pd.Series(sectors, tickers)
if os.environ.get("QUICK"):
    returns, sector = returns.iloc[:, :80], sector[:80]

model = gs.GraphicalModel(returns, method="nonparanormal")
print(model.fit())

# %% [markdown]
# Every stock rises and falls with the market, which is not a column of the data. The default leaves
# out the many weak edges that would imitate it, and the fit's summary suggests `hidden="auto"`.
#
# ## Set the common causes aside

# %%
fit = model.fit(hidden="auto")
print(fit.n_hidden, "factors and", fit.n_edges, "edges")
print(fit.edges.head(6).round(2))

# %% [markdown]
# The strongest edges join direct rivals: two miners, two tobacco firms, two grocers, two telephone
# companies, two builders of homes and two hotel chains.

# %%
ax = plt.subplots(figsize=(11, 6.8), layout="constrained")[1]
fit.plot(ax, groups=sector, labels=False, isolates=False)
plt.show()

# %% [markdown]
# The fit was never told the sectors, which colour the nodes.
#
# ## Is it the better model?
#
# Two checks use what the fit did not see: the sectors, and every fifth day.

# %%
held_out = returns.index % 5 == 0
training = gs.GraphicalModel(returns[~held_out], method="nonparanormal")


def judge(fit):
    within = sector[fit.edges.source].to_numpy() == sector[fit.edges.target].to_numpy()
    score = fit.score(returns[held_out])
    return {"edges": fit.n_edges, "within a sector": within.mean(), "held-out score": score}


fits = {"no factors": training.fit(), "hidden factors": training.fit(hidden="auto")}
print(pd.DataFrame([judge(fit) for fit in fits.values()], list(fits)).round(2))

# %% [markdown]
# With the factors, slightly fewer edges predict the unseen days much better. In both graphs, most
# edges stay within a sector.
#
# ## What are the factors?
#
# `loadings` has each stock's correlation with each factor. Here are the first three, by sector.

# %%
print(fit.loadings.iloc[:, :3].groupby(sector).mean().round(2))

# %% [markdown]
# The first is the market, on which every sector loads alike. The others set sectors against one
# another. Any rotation of the factors fits as well, so name them with care.
