"""Turns a command into validated cells, before any of them runs."""
