# Does privacy cost as much when the test rows are the future? Each setting runs under a random
# split, on each user's next item, and under a split by time. The last two add Trending.
datasets: [ml-100k]
protocols: [holdout, next-item, temporal]
models: [EASE, Pop-B]
mechanisms:
  - randomized-response: {models: [EASE]}
  - central-interaction: {models: [EASE]}
epsilons: [4, 2]
seeds: [0, 1, 2]
audit: {trials: 0}
