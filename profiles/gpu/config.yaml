# One machine with one CUDA card: snakemake --cores 16 --profile profiles/gpu

config:
  - device=cuda
resources:
  # How many trainings share the card. Each also keeps one core busy.
  - gpu_trainings=8
