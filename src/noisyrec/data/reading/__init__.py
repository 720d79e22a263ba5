"""Reading users' files of ratings, plays or events, whatever their format."""
