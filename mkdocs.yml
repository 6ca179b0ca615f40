site_name: glassostat
theme:
  name: readthedocs
  highlightjs: false
extra_css: [assets/manual.css]
extra_javascript: [assets/tabs.js]
markdown_extensions:
  - pymdownx.blocks.tab
  - pymdownx.superfences
  - pymdownx.highlight:
      noclasses: true
exclude_docs: |
  *.py
  *.Rmd
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            show_root_heading: true
            show_source: false
            heading_level: 3
            inherited_members: false
            filters: ["!^_", "!^(choose|estimator|from_state|given_splits|of|joined)$"]
            members_order: source
nav:
  - index.md
  - guide.md
  - Manual: [data.md, methods.md, counts.md, selection.md, fitting.md, uncertainty.md, posterior.md, networks.md, reports.md,
      groups-and-factors.md, temporal.md, using.md, theory.md, r.md, scikit-learn.md, switching.md]
  - Vignettes:
      - vignettes/1-first-analysis.md
      - vignettes/2-choosing-the-penalty.md
      - vignettes/3-what-bounds-promise.md
      - vignettes/4-the-paper-reproduced.md
      - vignettes/5-checking-the-solver.md
      - vignettes/6-from-r.md
      - vignettes/7-gene-expression.md
      - vignettes/8-groups.md
      - vignettes/9-hidden-factors.md
      - vignettes/10-time-series.md
      - vignettes/11-temporal-networks.md
      - vignettes/12-counts.md
      - vignettes/13-evidence-for-edges.md
  - Measurements: [performance.md, accuracy.md]
  - api.md
  - architecture.md
