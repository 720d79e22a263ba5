"""The neural models, which train by epochs on a CPU or a GPU."""
