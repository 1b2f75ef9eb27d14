"""Reads users' files as they really save them, or says which option would settle a doubt."""
