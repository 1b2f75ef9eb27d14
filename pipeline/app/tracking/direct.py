"""Adds a new run to a local store in one transaction. MLflow's client takes four, at ten times the cost.

It serves only tables whose columns it knows; any other store is written through the client.
"""

import sqlite3
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from pipeline.app.tracking.entries import Entry

COLUMNS = {
    "runs": "run_uuid name source_type source_name entry_point_name user_id status start_time end_time "
    "source_version lifecycle_stage artifact_uri experiment_id deleted_time",
    "tags": "key value run_uuid",
    "params": "key value run_uuid",
    "metrics": "key value timestamp run_uuid step is_nan",
    "latest_metrics": "key value timestamp step is_nan run_uuid",
}
BUSY_SECONDS = 20


class DirectWriter:
    def __init__(self, path: Path, experiment_id: str) -> None:
        self.experiment_id = experiment_id
        self._database = sqlite3.connect(path, timeout=BUSY_SECONDS)

    @staticmethod
    def understands(path: Path) -> bool:
        with closing(sqlite3.connect(path, timeout=BUSY_SECONDS)) as database:
            return all(
                [column[1] for column in database.execute(f"PRAGMA table_info({table})")] == known.split()
                for table, known in COLUMNS.items()
            )

    def add(self, run_id: str, entry: Entry, tags: Mapping[str, str], artifact_uri: str) -> None:
        start, end = entry.times_ms()
        run = (run_id, entry.title, "UNKNOWN", "", "", "unknown", entry.status, start, end, "", "active")
        rows: dict[str, list[tuple]] = {
            "runs": [(*run, artifact_uri, int(self.experiment_id), None)],
            "tags": [(key, value, run_id) for key, value in {**tags, "mlflow.runName": entry.title}.items()],
            "params": [(key, value, run_id) for key, value in entry.parameters.items()],
            "metrics": [(key, value, start, run_id, 0, False) for key, value in entry.scores.items()],
            "latest_metrics": [(key, value, start, 0, False, run_id) for key, value in entry.scores.items()],
        }
        with self._database:
            for table, values in rows.items():
                slots = ", ".join("?" * len(COLUMNS[table].split()))
                self._database.executemany(f"INSERT INTO {table} VALUES ({slots})", values)

    def __del__(self) -> None:
        self._database.close()
