# conda env create -f environment.yml, in a checkout. It adds dlib, the 2017 paper's solver.
name: nonlex
channels:
  - conda-forge
dependencies:
  - python=3.11
  - dlib=*=cpu*
  - pip
  - pip:
      - --editable .
