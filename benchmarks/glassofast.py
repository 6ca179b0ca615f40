"""The R installation that has glassoFast, which `make bench` creates separately."""

import os

GLASSOFAST_RSCRIPT = os.environ.get("GLASSOFAST_RSCRIPT", "Rscript")
