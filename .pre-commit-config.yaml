repos:
  - repo: local
    hooks:
      - id: lint
        name: ruff, mypy and the import rules
        entry: make lint
        language: system
        files: \.(py|md|toml)$
        pass_filenames: false
