# Ekstrand and Pera, "The Demographics of Cool", RecSys 2017 posters. Its 1R is the metric mrr_1r.
# The -E models run on MovieLens only, and the -C models on Last.fm only.
# For the MovieLens part alone, add: --config 'datasets=[ml-1m]'
datasets: [ml-1m, lastfm-360k]
protocols: [user-folds, item-folds]
models: [Pop-B, Pop-C, Mean-E, II-B, II-C, II-E, UU-B, UU-E, MF-B, MF-C, MF-E]
epsilons: []
seeds: [0]
