"""Runs cells: in this process, on joblib workers, or as shards on a cluster."""
