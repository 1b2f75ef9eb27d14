import warnings

import pytest


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with warnings.catch_warnings():  # a user would see what pandas, NumPy or Matplotlib warn of
        for category in (FutureWarning, RuntimeWarning, UserWarning):
            warnings.simplefilter("error", category)
        yield
