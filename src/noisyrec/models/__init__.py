"""Recommenders. Only the modules that train need torch."""
