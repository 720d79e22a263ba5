# The study that `make run` computes. docs/configuration.md lists every key.
study: first
datasets: [ml-100k]
models: [Hybrid, Content, EASE, iALS]
mechanisms:
  # Central DP: a trusted server adds the noise. The second line is a forecast.
  - central-user: {models: [Hybrid]}
  - central-user: {models: [Hybrid], more_users: 10, epsilons: [10, 1]}
  - central-interaction: {models: [Hybrid], epsilons: [1]}
  # Distributed and local DP: the users' devices add it.
  - distributed-user: {models: [Hybrid], epsilons: [10, 1]}
  - randomized-response: {models: [EASE-device], epsilons: [4]}
epsilons: [10, 4, 1]  # smaller is more private; the run without DP is always added
seeds: [0, 1, 2, 3, 4]
attacks: [attribute, interaction, relink]
report: {tolerated_loss_pct: 10, max_epsilon: 10, trust_server: true}
release: {planned: 1}  # so one release may take the whole budget
sources:
  # It cuts where the mean rating does, which a release may not compute.
  ml-100k: {threshold: 4}
