"""RecBole's own general and sequential recommenders, as a second engine."""
