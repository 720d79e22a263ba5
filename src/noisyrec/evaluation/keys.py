"""The columns that name a result, and the groups that every study has."""

CELL = ["dataset", "protocol", "model", "mechanism", "epsilon", "reranker", "reranker_weight"]
RUN = [*CELL, "seed"]

ALL = "all"
LOW, MIDDLE, HIGH = "U_low", "U_mid", "U_high"
# After an attribute's name: the mean of its groups' figures, and the largest minus the smallest.
BUCKETED, GAP = ":bucketed", ":gap"
