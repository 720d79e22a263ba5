"""Intervals, differences and tests, over users and seeds."""
