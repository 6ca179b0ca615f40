"""The publications that a methods paragraph can cite."""

from typing import NamedTuple


class Reference(NamedTuple):
    """A publication. In a formatted string it is its `citation`."""

    citation: str
    authors: str
    title: str
    source: str

    def __format__(self, format_spec: str) -> str:
        return self.citation


COUNTS = Reference(
    "Aitchison and Ho, 1989",
    "Aitchison, J., and Ho, C. H. (1989)",
    "The multivariate Poisson-log normal distribution",
    "Biometrika, 76(4), 643–653",
)
FALSE_DISCOVERY_RATE = Reference(
    "Benjamini and Hochberg, 1995",
    "Benjamini, Y., and Hochberg, Y. (1995)",
    "Controlling the false discovery rate: a practical and powerful approach to multiple testing",
    "Journal of the Royal Statistical Society, Series B, 57(1), 289–300",
)
LOUVAIN = Reference(
    "Blondel et al., 2008",
    "Blondel, V. D., Guillaume, J.-L., Lambiotte, R., and Lefebvre, E. (2008)",
    "Fast unfolding of communities in large networks",
    "Journal of Statistical Mechanics: Theory and Experiment, 2008(10), P10008",
)
HIDDEN_FACTORS = Reference(
    "Chandrasekaran et al., 2012",
    "Chandrasekaran, V., Parrilo, P. A., and Willsky, A. S. (2012)",
    "Latent variable graphical model selection via convex optimization",
    "The Annals of Statistics, 40(4), 1935–1967",
)
JOINT_LASSO = Reference(
    "Danaher et al., 2014",
    "Danaher, P., Wang, P., and Witten, D. M. (2014)",
    "The joint graphical lasso for inverse covariance estimation across multiple classes",
    "Journal of the Royal Statistical Society, Series B, 76(2), 373–397",
)
COVARIANCE_SELECTION = Reference(
    "Dempster, 1972",
    "Dempster, A. P. (1972)",
    "Covariance selection",
    "Biometrics, 28(1), 157–175",
)
EM_ALGORITHM = Reference(
    "Dempster et al., 1977",
    "Dempster, A. P., Laird, N. M., and Rubin, D. B. (1977)",
    "Maximum likelihood from incomplete data via the EM algorithm",
    "Journal of the Royal Statistical Society, Series B, 39(1), 1–38",
)
STABILITY = Reference(
    "Epskamp, Borsboom and Fried, 2018",
    "Epskamp, S., Borsboom, D., and Fried, E. I. (2018)",
    "Estimating psychological networks and their accuracy: a tutorial paper",
    "Behavior Research Methods, 50(1), 195–212",
)
TEMPORAL_NETWORKS = Reference(
    "Epskamp, Waldorp et al., 2018",
    "Epskamp, S., Waldorp, L. J., Mõttus, R., and Borsboom, D. (2018)",
    "The Gaussian graphical model in cross-sectional and time-series data",
    "Multivariate Behavioral Research, 53(4), 453–480",
)
EXTENDED_BIC = Reference(
    "Foygel and Drton, 2010",
    "Foygel, R., and Drton, M. (2010)",
    "Extended Bayesian information criteria for Gaussian graphical models",
    "Advances in Neural Information Processing Systems, 23, 604–612",
)
GRAPHICAL_LASSO = Reference(
    "Friedman et al., 2008",
    "Friedman, J., Hastie, T., and Tibshirani, R. (2008)",
    "Sparse inverse covariance estimation with the graphical lasso",
    "Biostatistics, 9(3), 432–441",
)
STUDENT_T = Reference(
    "Lange et al., 1989",
    "Lange, K. L., Little, R. J. A., and Taylor, J. M. G. (1989)",
    "Robust statistical modeling using the t distribution",
    "Journal of the American Statistical Association, 84(408), 881–896",
)
RANK_CORRELATIONS = Reference(
    "Liu et al., 2012",
    "Liu, H., Han, F., Yuan, M., Lafferty, J., and Wasserman, L. (2012)",
    "High-dimensional semiparametric Gaussian copula graphical models",
    "The Annals of Statistics, 40(4), 2293–2326",
)
NONPARANORMAL = Reference(
    "Liu et al., 2009",
    "Liu, H., Lafferty, J., and Wasserman, L. (2009)",
    "The nonparanormal: semiparametric estimation of high dimensional undirected graphs",
    "Journal of Machine Learning Research, 10, 2295–2328",
)
STARS = Reference(
    "Liu et al., 2010",
    "Liu, H., Roeder, K., and Wasserman, L. (2010)",
    "Stability approach to regularization selection (StARS) for high dimensional graphical models",
    "Advances in Neural Information Processing Systems, 23, 1432–1440",
)
NEIGHBORHOODS = Reference(
    "Meinshausen and Bühlmann, 2006",
    "Meinshausen, N., and Bühlmann, P. (2006)",
    "High-dimensional graphs and variable selection with the lasso",
    "The Annals of Statistics, 34(3), 1436–1462",
)
CENTERING_BIAS = Reference(
    "Nickell, 1981",
    "Nickell, S. (1981)",
    "Biases in dynamic models with fixed effects",
    "Econometrica, 49(6), 1417–1426",
)
POLYCHORIC = Reference(
    "Olsson, 1979",
    "Olsson, U. (1979)",
    "Maximum likelihood estimation of the polychoric correlation coefficient",
    "Psychometrika, 44(4), 443–460",
)
PENALTY_RATE = Reference(
    "Ravikumar et al., 2011",
    "Ravikumar, P., Wainwright, M. J., Raskutti, G., and Yu, B. (2011)",
    "High-dimensional covariance estimation by minimizing ℓ1-penalized log-determinant divergence",
    "Electronic Journal of Statistics, 5, 935–980",
)
RHAT = Reference(
    "Vehtari et al., 2021",
    "Vehtari, A., Gelman, A., Simpson, D., Carpenter, B., and Bürkner, P.-C. (2021)",
    "Rank-normalization, folding, and localization: an improved R-hat for assessing convergence "
    "of MCMC",
    "Bayesian Analysis, 16(2), 667–718",
)

_REFERENCES = [value for value in globals().values() if isinstance(value, Reference)]


def list_cited_references(text: str) -> list[Reference]:
    """Return the references that `text` cites, in the order of their authors."""
    cited = [reference for reference in _REFERENCES if reference.citation in text]
    return sorted(cited, key=lambda reference: reference.authors)
