"""Reasoning strategies: the tasks and their checker, the record format, and the maths that scores it."""
