usage:
  mandatory-flags:
    desc: The workflow imports the listlab package, so install it first with `pip install .`
  software-stack-deployment:
    conda: false
    apptainer: false
    apptainer+conda: false
  report: true
