"""Choosing the setting to ship, searching for an epsilon, and forecasting more users."""
