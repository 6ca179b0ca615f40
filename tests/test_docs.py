"""The examples in the README and the manual run, and print the text that follows them."""

import re
import runpy

import pytest

from tests.helpers import REPOSITORY_ROOT

PAGES = [REPOSITORY_ROOT / "README.md", *sorted(REPOSITORY_ROOT.glob("docs/*.md"))]
# Each page has its own environment, but all share one R process, since starting Python is slow.
RUN_PAGES_SCRIPT = """
pdf(NULL)
lapply(code_by_page, function(blocks) {
  page_environment <- new.env(parent = globalenv())
  lapply(blocks, function(code) {
    expressions <- parse(text = code)
    lines <- capture.output(
      invisible(source(exprs = expressions, local = page_environment, print.eval = TRUE))
    )
    paste(lines, collapse = "\\n")
  })
})
"""


def collect_examples(language):
    """Return the code blocks of each page that has any, each with its documented output."""
    pattern = rf"```{language}\n(.*?)```(?:\n\n```text\n(.*?)```)?"
    blocks_by_page = {
        page.name: re.findall(pattern, page.read_text("utf-8"), re.S) for page in PAGES
    }
    return {name: blocks for name, blocks in blocks_by_page.items() if blocks}


def tokenize_output(output):
    """Split on whitespace, omitting the duality gap, whose digits depend on the processor."""
    return re.sub(r"(?<=Duality gap:) +\S+", "", output).split()


PYTHON_EXAMPLES = collect_examples("python")
R_EXAMPLES = collect_examples("r")
PYTHON_ONLY_PAGES = {"architecture.md", "scikit-learn.md"}


@pytest.mark.parametrize("page_name", sorted(PYTHON_EXAMPLES.keys() - PYTHON_ONLY_PAGES))
def test_each_python_example_has_an_r_counterpart(page_name):
    assert len(R_EXAMPLES.get(page_name, [])) == len(PYTHON_EXAMPLES[page_name])


@pytest.mark.parametrize("page_name", PYTHON_EXAMPLES)
def test_python_examples_print_documented_output(page_name, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for code, expected in PYTHON_EXAMPLES[page_name]:
        exec(code, namespace)
        output = capsys.readouterr().out
        assert tokenize_output(output) == tokenize_output(expected), output


@pytest.mark.r
def test_r_examples_print_documented_output(run_with_r_package, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code_by_page = {name: [code for code, _ in blocks] for name, blocks in R_EXAMPLES.items()}
    outputs_by_page = run_with_r_package(RUN_PAGES_SCRIPT, code_by_page=code_by_page)
    mismatches = [
        f"In {name}, the example\n{code}prints\n{output}"
        for name, blocks in R_EXAMPLES.items()
        for output, (code, expected) in zip(outputs_by_page[name], blocks, strict=True)
        if tokenize_output(output) != tokenize_output(expected)
    ]
    assert not mismatches, "\n\n".join(mismatches)


def test_demo_prints_edges_and_writes_figure(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(REPOSITORY_ROOT / "examples" / "demo.py"))
    assert re.search(r"party +vote +0\.[678]", capsys.readouterr().out)
    assert (tmp_path / "demo.png").exists()
