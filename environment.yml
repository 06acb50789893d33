# From the project's folder: conda env create -f environment.yml
name: rebart
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - -r requirements.lock
      - -e .
