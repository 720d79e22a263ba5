# Our LightGCN and MultVAE beside RecBole's, without DP: 20 trainings on MovieLens 100K.
datasets: [ml-100k]
models: [LightGCN, recbole.LightGCN, MultVAE, recbole.MultiVAE]
epsilons: []
seeds: [0, 1, 2, 3, 4]
