from noisyrec.models.classic.neighbours import CountItemItem, ItemItem, RatingItemItem  # noqa: F401
