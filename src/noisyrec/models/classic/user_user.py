from noisyrec.models.classic.neighbours import RatingUserUser, UserUser  # noqa: F401
