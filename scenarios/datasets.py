"""The real data sets that R packages distribute."""

from functools import cache

import numpy as np

from scenarios.rscript import run_r

_R_EXPRESSIONS = {
    "bfi": "psych::bfi[, 1:25]",
    "spi": "psychTools::spi[, 11:145]",
    "symptoms": """subset(psychTools::msqR, time == 1, c(afraid, angry, anxious, ashamed, blue,
        depressed, distressed, fearful, frustrated, gloomy, guilty, hostile, irritable, jittery,
        lonely, nervous, sad, scared, tense, unhappy))""",
    "moods": """items <- psychTools::msqR[, 1:75]
        items[, rank(colSums(is.na(items)), ties.method = "first") <= 70]""",
    "stocks": """data(stockdata, package = "huge")
        structure(diff(log(stockdata$data)), dimnames = list(NULL, stockdata$info[, 1]))""",
    "ALL": "library(ALL); data(ALL); t(Biobase::exprs(ALL))",
    "bladder": "library(bladderbatch); data(bladderdata); t(Biobase::exprs(bladderEset))",
}


@cache
def load_dataset(name):
    """Return a data set by name, or the most variable probes of one, as in "ALL 1000"."""
    if name in _R_EXPRESSIONS:
        return run_r(_R_EXPRESSIONS[name]).astype(float)
    table_name, probe_count = name.split()
    expression = load_dataset(table_name)
    return expression.iloc[:, np.argsort(-expression.var().to_numpy())[: int(probe_count)]]


def load_leukemia_lineages():
    """Return the lineage, "B" or "T", of each patient in ALL."""
    return run_r("library(ALL); data(ALL); substr(ALL$BT, 1, 1)")
