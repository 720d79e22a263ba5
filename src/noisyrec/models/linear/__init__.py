"""EASE and iALS, with and without differential privacy."""
