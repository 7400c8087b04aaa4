repos:
  - repo: local
    hooks:
      - id: lint
        name: ruff, mypy, import layers and snakemake --lint
        entry: make lint
        language: system
        pass_filenames: false
