"""Metrics that hold some factors fixed and watch how the latents move."""
