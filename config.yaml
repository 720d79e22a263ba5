# The study that `make run` computes. docs/configuration.md lists every key.
study: first
datasets: [ml-100k]
models: [EASE, iALS]
mechanisms:
  # Local DP, for each interaction: the server need not be trusted.
  - randomized-response: {models: [EASE-device]}
  # Central DP, for each user or interaction: a trusted server adds the noise.
  - central-user
  - central-interaction: {models: [EASE]}
epsilons: [8, 4, 1]  # smaller is more private; the run without DP is always added
seeds: [0, 1, 2]
attacks: [attribute, interaction, relink]
mask: original  # each user's device hides what they truly have already
