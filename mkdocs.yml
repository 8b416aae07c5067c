site_name: bayesift
site_description: Which variables matter, how sure are we, and which are worth what they cost to collect?
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections, navigation.footer]
exclude_docs: |
  *.py
  package-readme.md
  __pycache__/
markdown_extensions:
  - tables
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}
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
            extensions: [docs/keywords.py]
            heading_level: 3
            members_order: source
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_signature_annotations: false
            docstring_section_style: list
nav:
  - index.md
  - Examples:
      - pbc.md
      - costs.md
      - treatment-effects.md
      - walkthrough-prognosis.md
      - walkthrough-risk-score.md
      - walkthrough-wide.md
  - Guides:
      - data.md
      - missing-values.md
      - clusters.md
      - results.md
      - families.md
      - curves.md
      - time-to-event.md
      - validation.md
      - plots-and-reports.md
      - utility.md
      - priors.md
      - searching.md
      - saved-fits.md
      - app.md
      - scikit-learn.md
      - coming-from-r.md
      - troubleshooting.md
  - Reference:
      - methods.md
      - api.md
      - command-line.md
      - benchmarks.md
      - simulation-study.md
      - architecture.md
