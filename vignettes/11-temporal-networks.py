# %% [markdown]
# # What leads and what follows? Temporal networks of 48 state economies
#
# R's plm package has Munnell's panel of the contiguous US states, for 1970 to 1986. We ask which
# changes in a state's economy predict the next year's. The states are the subjects, and each has a
# short series, as a diary study's participants do.

# %%
import os

import numpy as np
import pandas as pd

import glassostat as gs
import glassostat.r

resample_count = 5 if os.environ.get("QUICK") else 200
panel = glassostat.r.dataset("Produc", "plm")
amounts = {"gsp": "output", "emp": "jobs", "pc": "private_capital", "pcap": "public_capital"}
levels = (100 * np.log(panel[list(amounts)])).rename(columns=amounts)
levels["unemployment"] = panel["unemp"]
variables = list(levels)
growth = levels.groupby(panel["state"], observed=True).diff().join(panel[["state", "year"]])
growth = growth.dropna()
print(growth.head(3).round(1))

# %% [markdown]
# Amounts that grow have no mean to return to, so we model their yearly changes. The states also
# share the national business cycle, and so are not independent subjects. A covariate with a level
# for each year removes what they share.

# %%
growth["cycle"] = growth["year"].astype("category")
model = gs.TemporalModel(growth, subject="state", time="year", covariates="cycle")
fit = model.fit()
print(fit.summary())
axes = fit.plot()

# %% [markdown]
# An arrow says that a state's source variable, when above its own mean, predicts its target a year
# later, given all the other variables. A loop is a variable's persistence. The contemporaneous
# network links the surprises of one year, and the between network links the states' long-run
# growth rates. That one is empty: with such persistence, 16 years cannot tell a state's long-run
# rate from a long run of good years. No edge shows a cause, since something unmeasured may drive
# both ends.
#
# ## Short series are biased unless corrected
#
# The usual analysis subtracts each state's means and runs least squares. With 16 rows, a mean holds
# part of the future, and that lowers every autoregression. The fit corrects for it. The correction
# is least certain for the most persistent variable, public capital, whose interval is therefore
# wide, and includes a random walk.

# %%
centered = growth[variables] - growth.groupby("year")[variables].transform("mean")
earlier = centered.groupby(growth["state"], observed=True).shift().dropna()
earlier, later = (
    rows - rows.groupby(growth["state"], observed=True).transform("mean")
    for rows in (earlier, centered.loc[earlier.index])
)
least_squares = np.linalg.lstsq(earlier, later, rcond=None)[0].diagonal()
own = fit.inference().query("source == target").set_index("source")
print(own[["coefficient", "lower", "upper"]].assign(least_squares=least_squares).round(2))

# %% [markdown]
# ## Which variables lead, and would other states agree?
#
# Out-strength sums a variable's effects on the others, and in-strength theirs on it. The bootstrap
# draws whole states.

# %%
print(fit.temporal.centrality()[["out_strength", "in_strength", "self_loop"]].round(2))
ax = fit.bootstrap(resample_count).plot(top=15)

# %% [markdown]
# ## Forecasts
#
# We fit the years to 1982, and predict each later year from the one before it. The national cycle
# of a future year is unknown, so this model is of each state's growth relative to the year's mean.

# %%
relative = centered.join(growth[["state", "year"]])
is_late = relative["year"] > 1982
early_fit = gs.TemporalModel(relative[~is_late], subject="state", time="year").fit()
errors = (relative[variables] - early_fit.predict(relative))[is_late]
state_means = relative[~is_late].groupby("state", observed=True)[variables].mean()
mean_errors = centered[is_late] - state_means.loc[relative["state"][is_late]].to_numpy()
squared_errors = {"model": (errors**2).mean(), "state's mean": (mean_errors**2).mean()}
print(pd.DataFrame(squared_errors).round(2))
print(early_fit.forecast(steps=1).query("subject == 'TEXAS'").round(1))

# %% [markdown]
# ## Do southern states have other dynamics?

# %%
is_south = panel["region"].astype(int).between(5, 7)[relative.index]
region = is_south.map({True: "South", False: "Other"})
comparison = gs.compare_temporal(relative, by=region, subject="state", time="year")
print(f"p = {comparison.pvalue:.2f}")
print(comparison.edges.head(3).round(3).to_string())
