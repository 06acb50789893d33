format: jb-book
root: index
parts:
  - caption: The paper
    chapters:
      - file: chapters/datasets
      - file: chapters/method
      - file: chapters/main_results
  - caption: The poster
    chapters:
      - file: chapters/poster
  - caption: Guide
    chapters:
      - file: guide/running
      - file: guide/profiles
      - file: guide/notebooks
      - file: guide/scoring
      - file: guide/records
      - file: guide/performance
      - file: guide/development
