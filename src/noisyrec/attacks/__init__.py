"""Attacks on a study's own outputs: what an epsilon buys."""

from noisyrec.attacks.contract import Guesses, Successes, Truth

__all__ = ["Guesses", "Successes", "Truth"]
