# The study that `make run` computes. docs/configuration.md lists every key.
study: demo
datasets: [ml-100k]
models: [ENMF, LightGCN, MultVAE]
epsilons: [5, 2, 1, 0.1]  # the run without DP is always added
seeds: [0, 1, 2]
