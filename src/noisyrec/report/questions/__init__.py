"""A module per question of the report, each with its sentences, its figures and its tables."""
