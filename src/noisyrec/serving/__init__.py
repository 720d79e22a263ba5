"""Scoring a trained model and serving a release, with NumPy, SciPy and pyarrow only."""
