"""Run the vignettes and write their Markdown and figures beside them.

The R package's own vignette is rendered into its inst/doc, because `R CMD INSTALL` of a directory
does not build vignettes.

Arguments select the vignettes whose file names contain one of them. With QUICK=1 the vignettes run
at a reduced size, and their output is discarded.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import jupytext
from nbconvert import MarkdownExporter
from nbconvert.preprocessors import ExecutePreprocessor

VIGNETTE_DIRECTORY = Path(__file__).resolve().parent
R_PACKAGE_DIRECTORY = VIGNETTE_DIRECTORY.parent / "r_bridge"
R_PACKAGE_VIGNETTE = R_PACKAGE_DIRECTORY / "vignettes" / "glassostat.Rmd"


def render_python(source, output_directory):
    notebook = jupytext.read(source)
    ExecutePreprocessor(timeout=None, extra_arguments=["--log-level=ERROR"]).preprocess(notebook)
    resources = {"output_files_dir": "figures", "unique_key": source.stem}
    markdown, resources = MarkdownExporter().from_notebook_node(notebook, resources)
    (output_directory / "figures").mkdir(exist_ok=True)
    for name, image in resources["outputs"].items():
        (output_directory / name).write_bytes(image)
    (output_directory / f"{source.stem}.md").write_text(markdown)


def render_r(source, output_directory):
    source_copy = output_directory / source.name
    source_copy.write_text(source.read_text())
    r_expression = "rmarkdown::render(commandArgs(TRUE), quiet = TRUE)"
    subprocess.run(["Rscript", "-e", r_expression, source_copy], check=True)


def find_sources(name_filters):
    sources = sorted([*VIGNETTE_DIRECTORY.glob("[0-9]*.py"), *VIGNETTE_DIRECTORY.glob("*.Rmd")])
    sources.append(R_PACKAGE_VIGNETTE)
    if not name_filters:
        return sources
    return [source for source in sources if any(text in source.stem for text in name_filters)]


def main():
    with tempfile.TemporaryDirectory() as temporary_directory:
        for source in find_sources(sys.argv[1:]):
            output_directory = VIGNETTE_DIRECTORY
            if os.environ.get("QUICK"):
                output_directory = Path(temporary_directory)
            elif source == R_PACKAGE_VIGNETTE:
                output_directory = R_PACKAGE_DIRECTORY / "inst" / "doc"
            start_time = time.perf_counter()
            for stale_figure in output_directory.glob(f"figures/{source.stem}*"):
                stale_figure.unlink()
            if source.suffix == ".py":
                render_python(source, output_directory)
            else:
                render_r(source, output_directory)
            print(f"{source.name}: {time.perf_counter() - start_time:.0f} s")


if __name__ == "__main__":
    main()
