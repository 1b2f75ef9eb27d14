"""Tables and figures from stored results. Nothing here computes a score."""
