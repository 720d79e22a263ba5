"""Keeping each job's results, and knowing when they are out of date."""
