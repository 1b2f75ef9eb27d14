"""Metrics that fit predictors of the factors."""
