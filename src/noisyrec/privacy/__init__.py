"""Mechanisms: each maps training rows, an epsilon and a random stream to training rows."""
