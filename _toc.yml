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
      - file: guide/own_text
      - file: guide/files
      - file: guide/own_system
      - file: guide/own_corpus
      - file: guide/data
      - file: guide/running
      - file: guide/gpus
      - file: guide/profiles
      - file: guide/notebooks
      - file: guide/scoring
      - file: guide/commands
      - file: guide/api
      - file: guide/records
      - file: guide/performance
      - file: guide/development
      - file: guide/extending
