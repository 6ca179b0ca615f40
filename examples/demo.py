"""The network of the 1996 American National Election Study, which statsmodels ships."""

from statsmodels.datasets import anes96

import glassostat as gs

labels_by_column = {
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
voters = anes96.load_pandas().data[list(labels_by_column)].rename(columns=labels_by_column)

print("The first fit after installing compiles the solver, which takes some seconds.\n")
fit = gs.GraphicalModel(voters).fit()
print(fit.summary())
fit.plot().figure.savefig("demo.png", dpi=110)
print("\nThe network is drawn in demo.png.")
