"""Models of the strategy task."""
