"""Runs metrics on a representation, for the library and the command line alike."""
