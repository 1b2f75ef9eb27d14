"""Scores of whether the factors are recovered up to a stated class of maps."""
