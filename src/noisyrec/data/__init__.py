"""From a ratings file to a split."""
