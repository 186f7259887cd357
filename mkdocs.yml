site_name: matrio-env
use_directory_urls: false
exclude_docs: "*.py"
hooks: [docs/hooks.py]
watch: [README.md, CHANGELOG.md]

theme:
  name: readthedocs
  navigation_depth: 2
  sticky_navigation: false
extra_css: [tables.css]

markdown_extensions:
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            show_if_no_docstring: true
            show_source: false
            show_bases: false
            show_root_toc_entry: false
            separate_signature: true
            show_signature_annotations: true
            merge_init_into_class: true
            members_order: source
            filters: ["!^_"]

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home: index.md
  - tutorial.md
  - terms.md
  - Step the games: [environments.md, encoders.md]
  - Train: [training.md, gymnasium.md, sb3.md, libraries.md, jax.md, openspiel.md]
  - Write an agent: [agents.md, searching.md, language_models.md, datasets.md]
  - Measure and watch: [evaluation.md, leagues.md, exploiting.md, solving.md, viewing.md]
  - The games: [matrio.md, letter_grid.md, conquest.md]
  - Reference:
      [baselines.md, settings.md, results.md, formats.md, api.md, architecture.md, changelog.md]
