from pathlib import Path

import pytest
from parsed import cells_of

from posteriori.data.files import Files, ReadOptions, reader


@pytest.fixture(scope="session")
def save(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")

    def save(content, name="t.csv"):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return folder / name

    return save


@pytest.fixture(scope="session")
def read():
    def read(files, kinds=None, **options):
        is_path = isinstance(files, str | Path)
        return cells_of(Files(files, ReadOptions(**options)) if is_path else files, kinds)

    return read


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(reader, "SAMPLE_BYTES", 200)
    monkeypatch.setattr(reader, "CHUNK_BYTES", 300)
    monkeypatch.setattr(reader, "PART_BYTES", 600)
