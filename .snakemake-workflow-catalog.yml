usage:
  mandatory-flags:
    desc: Install the package first, with `pip install .` or from environment.yml.
    flags: ""
  software-stack-deployment:
    conda: true
    apptainer: false
    apptainer+conda: false
  report: false
