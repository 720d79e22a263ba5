"""The three ways to train a model: at once, by epochs, and under central DP."""
