# From the checkout: conda env create -f environment.yml
# The dependencies are in pyproject.toml, and their versions in constraints.txt.
name: kpnb
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - pip:
      - --constraint constraints.txt
      - --editable .[bench,dev,lab]
