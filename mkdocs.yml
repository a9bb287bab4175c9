site_name: cubelike
theme: readthedocs
exclude_docs: |
  *.py
  __pycache__/
hooks:
  - docs/command_reference.py
markdown_extensions:
  - tables
  - fenced_code
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: {warn_missing_types: false}
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
validation:
  anchors: warn
nav:
  - Tutorial: index.md
  - Tasks:
      - catalogs.md
      - own-catalog.md
      - posteriors.md
      - models.md
      - probes.md
      - robustness.md
      - clusters.md
      - figures.md
      - measurements.md
  - Worked examples:
      - papers.md
      - study.md
  - Methods:
      - cosmology.md
      - statistics.md
      - speed.md
  - Reference:
      - api.md
      - commands.md
      - format.md
      - development.md
