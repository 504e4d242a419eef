site_name: posteriori
theme:
  name: readthedocs
  highlightjs: false
nav:
  - Choosing and judging a model: index.md
  - Guides:
      - guides/credit-scoring.md
      - guides/spam-filter.md
      - guides/biomarkers.md
      - guides/production.md
  - Using it:
      - validation.md
      - families.md
      - scorecards.md
      - explanations.md
      - plots.md
      - drift.md
      - forgetting.md
      - sql.md
      - onnx.md
      - command-line.md
      - files.md
      - scaling.md
      - coming-from.md
  - Measurements:
      - performance.md
      - accuracy.md
  - Reference:
      - api.md
      - model-format.md
      - architecture.md
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options:
              warn_unknown_params: false
            heading_level: 3
            merge_init_into_class: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
