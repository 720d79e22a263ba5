"""RecBole's own general recommenders, as a second engine."""
