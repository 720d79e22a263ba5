"""A study's stored results, and the keys that name their rows."""
