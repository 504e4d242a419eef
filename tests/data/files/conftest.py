import pytest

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
        files = files if isinstance(files, Files) else Files(files, ReadOptions(**options))
        kinds = kinds or {name: kind for name, kind in files.kinds.items() if name not in files.metas}
        tables = [chunk.table for chunk in files.chunks(kinds)]
        return {name: [cell for table in tables for cell in table[name].to_pylist()] for name in kinds}

    return read


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(reader, "SAMPLE_BYTES", 200)
    monkeypatch.setattr(reader, "CHUNK_BYTES", 300)
    monkeypatch.setattr(reader, "PART_BYTES", 600)
