import errno
from pathlib import Path

import pytest

from pipeline.core import InputError
from pipeline.report.folder import CONTENTS_FILE, LATEX_MARK, remove_reports_built_from, store_report
from pipeline.results.folder import Results
from pipeline.results.manifest import Manifest


def report_of(root, *names, files=("table.md",), text=b"text"):
    for name in names:
        (root / name).mkdir(exist_ok=True)
    sources = [Results(root / name, Manifest("", [], {}), {}) for name in names]
    return store_report(sources, dict.fromkeys(files, text))


@pytest.mark.parametrize("other", ["z", "z" * 200], ids=["named", "hashed"])
def test_every_report_built_from_a_folder_goes_and_no_other(tmp_path, other):
    stale = [report_of(tmp_path, *names) for names in (["x"], ["x", other], ["y", other, "x"])]
    kept = [report_of(tmp_path, *names) for names in (["y"], ["y", other], ["y", "a+x"])]
    remove_reports_built_from(tmp_path / "x")
    assert [folder.exists() for folder in stale + kept] == [False] * 3 + [True] * 3


def test_a_new_report_replaces_the_old_files_and_keeps_the_users(tmp_path):
    folder = report_of(tmp_path, "x", files=["table.md", "ranks.csv"])
    (folder / "notes.txt").write_text("mine")
    report_of(tmp_path, "x")
    assert {path.name for path in folder.iterdir()} == {"table.md", "notes.txt", CONTENTS_FILE}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("room", range(3))
def test_a_full_disk_leaves_the_earlier_report_whole(tmp_path, monkeypatch, room):
    folder = report_of(tmp_path, "x", files=["table.md", "scores.png"])
    before, write, writes = contents(folder), Path.write_bytes, iter(range(room))

    def write_while_there_is_room(path, content):
        if next(writes, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, content)

    monkeypatch.setattr(Path, "write_bytes", write_while_there_is_room)
    with pytest.raises(InputError, match="No space left"):
        report_of(tmp_path, "x", files=["table.md", "table.tex"], text=b"new")
    assert contents(folder) == before


@pytest.mark.parametrize("reported_before", [False, True])
def test_a_users_file_with_one_of_our_names_is_neither_replaced_nor_removed(tmp_path, reported_before):
    folder = report_of(tmp_path, "x") if reported_before else tmp_path / "x" / "report"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "table.tex").write_text("mine")
    with pytest.raises(InputError, match=r"table\.tex"):
        report_of(tmp_path, "x", files=["table.tex"])
    remove_reports_built_from(tmp_path / "x")
    assert contents(folder) == {"table.tex": b"mine"}


def test_a_report_of_format_1_is_known_without_a_record(tmp_path):
    stale, kept = (
        report_of(tmp_path, "y", name, files=["table.tex", "mi.png"], text=LATEX_MARK.encode())
        for name in ("x", "xx")
    )
    for folder in (stale, kept):
        (folder / CONTENTS_FILE).unlink()
    remove_reports_built_from(tmp_path / "x")
    assert (stale.exists(), kept.exists()) == (False, True)
