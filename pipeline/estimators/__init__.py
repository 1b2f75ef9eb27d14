"""Numerical building blocks that several metrics share."""
