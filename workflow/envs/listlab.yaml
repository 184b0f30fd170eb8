# Only for --sdm conda. Jobs otherwise use the environment that Snakemake runs in.
# Snakemake puts its own search path, and so the listlab package, on each script's path.
channels:
  - conda-forge
dependencies:
  - python =3.14
  - pip
  # From pip, since conda-forge's builds of several of these are older.
  - pip:
      - faiss-cpu>=1.16
      - filelock>=4.7
      - implicit>=0.7.3
      - jinja2>=3.1
      - joblib>=1.6
      - lightgbm>=4.7
      - matplotlib>=3.11
      - numba>=0.68
      - numpy>=2.5
      - optuna>=5.1
      - pandas>=3.1
      - platformdirs>=4.16
      - pooch>=1.9
      - psutil>=7.2
      - pyarrow>=27.0
      - pydantic>=2.14
      - python-calamine>=0.12
      - pyyaml>=6.0
      - requests>=2.34
      - safetensors>=0.8
      - scikit-learn>=1.10
      - scipy>=1.18
      - tabulate>=0.10
      - threadpoolctl>=3.8
      - torch>=2.16,<3
      - tqdm>=4.70
      - webencodings>=0.6
