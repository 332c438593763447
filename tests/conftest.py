import os

import pytest
from hypothesis import settings

from bytelab.store import Store

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
os.environ["TOKENIZERS_PARALLELISM"] = "false"


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty current folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def unfused():
    """The plain torch operations that a GPU runs, and that torch's FLOP counter can see."""
    from bytelab.model.operations import plain_torch

    with plain_torch():
        yield
