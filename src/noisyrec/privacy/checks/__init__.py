"""Testing whether a mechanism or a private model keeps its promise."""
