"""What does differential privacy do to recommendations, and to whom?"""
