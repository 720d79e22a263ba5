"""RecBole's own general and sequential recommenders, run as models of a study."""
