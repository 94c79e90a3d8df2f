site_name: poseseg
use_directory_urls: false  # so that the built site also opens from disk
exclude_docs: tools/
hooks: [docs/tools/hooks.py]
watch: [README.md, examples, poseseg]

theme:
  name: material
  font: false  # the default fonts come from Google
  features: [content.code.copy, navigation.footer]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            extensions: [docs/tools/doctests.py]
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}  # some go through **kwargs
            filters: ["!^_"]
            merge_init_into_class: true
            separate_signature: true
            show_root_heading: true
            show_source: false

nav:
  - Start: index.md
  - Notebooks:
      - notebooks/1_first_predictions.md
      - notebooks/2_fine_tune_on_labelme.md
      - notebooks/3_blocks_in_your_model.md
      - notebooks/4_hands.md
      - notebooks/5_your_own_behaviour.md
  - predicting.md
  - hands.md
  - actions.md
  - monitoring.md
  - data.md
  - training.md
  - export.md
  - measurements.md
  - Weights:
      - Saving and loading: weights.md
      - cards/ghrcpn_s.md
      - cards/yolopose_s.md
      - cards/yolov5t_swin.md
      - cards/saccade_s.md
      - cards/stgcn_s.md
  - Models and papers:
      - Overview: models.md
      - papers/ghrcpn.md
      - papers/yolo_pose.md
      - papers/hand_segmentation.md
      - papers/unsafe_behaviour.md
  - blocks.md
  - API:
      - api/models.md
      - api/tasks.md
      - api/structures.md
      - api/data.md
      - api/monitor.md
      - api/blocks.md
      - api/metrics.md
  - adding_a_model.md
  - developing.md
  - changelog.md
