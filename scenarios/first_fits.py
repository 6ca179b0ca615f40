"""Python scripts that make a default fit, for a new process to run."""

NORMAL_DATA_SCRIPT = """
import numpy as np
x = np.random.default_rng(0).normal(size=(500, 25))
x[:, 1:] += 0.5 * x[:, :-1]
"""
DEFAULT_FIT_SCRIPT = f"""{NORMAL_DATA_SCRIPT}
import glassostat as gs
gs.GraphicalModel(x).fit()
"""
# Six-point items with opposite skews and a few missing values, as in a questionnaire.
RATINGS_FIT_SCRIPT = """
import numpy as np
import glassostat as gs
rng = np.random.default_rng(0)
latent = gs.simulate.chain(25, 0.7).sample(2800, seed=0).to_numpy()
ratings = np.clip(np.floor(1.5 * latent + np.resize([1.5, 5.5], 25)), 1, 6)
ratings[rng.random(ratings.shape) < 0.01] = np.nan
assert gs.GraphicalModel(ratings).fit().method == "copula"
"""
