format: jb-book
root: chapters/overview
parts:
  - caption: The paper
    chapters:
      - file: chapters/datasets
      - file: chapters/method
      - file: chapters/main_results
      - file: chapters/text_baseline
      - file: chapters/budget
      - file: chapters/recipe
      - file: chapters/bart_vs_t5
      - file: chapters/ablations
      - file: chapters/zero_shot
      - file: chapters/shuffling
      - file: chapters/length
      - file: chapters/position
      - file: chapters/errors
      - file: chapters/attention
  - caption: The poster
    chapters:
      - file: chapters/poster
  - caption: The released model
    chapters:
      - file: chapters/gallery
      - file: chapters/beyond
      - file: chapters/model_card
  - caption: Checking our work
    chapters:
      - file: contents
      - file: errata
      - file: chapters/systems
      - file: chapters/provenance
      - file: cite
      - file: references
  - caption: Guide
    chapters:
      - file: guide/installing
      - file: guide/running
        sections:
          - file: guide/gpus
      - file: guide/own_text
      - file: guide/own_system
      - file: guide/extending
        sections:
          - file: guide/own_corpus
  - caption: Reference
    chapters:
      - file: guide/commands
      - file: guide/api
      - file: guide/notebooks
      - file: guide/files
      - file: guide/scoring
      - file: guide/data
      - file: guide/profiles
      - file: guide/records
  - caption: Development
    chapters:
      - file: development/layout
      - file: development/mixtures
      - file: development/performance
