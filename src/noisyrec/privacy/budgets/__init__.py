"""Adding noise to a training's sums, and counting the privacy that it spends."""
