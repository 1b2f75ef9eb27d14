"""Scores built on the mutual information between latents and factors."""
