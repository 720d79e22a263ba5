# The environment of every rule under `--sdm conda`. The versions are those of requirements.txt,
# written out because Snakemake builds the environment from a copy of this file alone.
name: noisyrec
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - cloudpickle==3.1.3
      - duckdb==2.0.1
      - Jinja2==3.1.6
      - kmeans-pytorch==0.3
      - MarkupSafe==3.0.4
      - matplotlib==3.11.2
      - numba==0.68.1
      - numpy==2.4.6
      - opacus==1.6.0
      - opendp==0.16.0
      - pandas==3.1.2
      - pillow==13.0.0
      - pooch==1.9.0
      - psutil==7.2.2
      - pyarrow==27.0.0
      - pydantic==2.14.4
      - python-calamine==0.11.0
      - recbole==1.2.0
      - requests==2.34.2
      - rich==15.0.0
      - ruamel.yaml==0.19.1
      - scikit-learn==1.9.1
      - scipy==1.17.1
      - snakemake==9.27.2
      - snakemake-executor-plugin-slurm==2.8.0
      - snakemake-executor-plugin-slurm-jobstep==0.6.1
      - snakemake-interface-logger-plugins==2.1.0
      - threadpoolctl==3.8.0
      - torch==2.13.0
      - tqdm==4.70.2
      - urllib3==2.8.1
