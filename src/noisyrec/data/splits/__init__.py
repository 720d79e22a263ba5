"""Choosing the rows that a study uses, and dividing them into training, validation and test."""
