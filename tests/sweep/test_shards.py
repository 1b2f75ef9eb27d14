"""Collecting a shard, with stand-ins for the cluster and its jobs."""

from types import SimpleNamespace

from pipeline.sweep.cluster import _collect


def test_a_finished_cell_counts_although_the_shared_folder_does_not_show_it_yet(tmp_path):
    done, lost = (
        SimpleNamespace(
            cell=SimpleNamespace(id=name), folder=tmp_path / "cells" / name, stored=lambda: None, failure=str
        )
        for name in ("done", "lost")
    )
    result, delivered = SimpleNamespace(cell=done.cell), []
    _collect(lambda: ([result], "out of time"), [done, lost], delivered.extend)
    assert delivered == [result, "its shard left no result: out of time"]
