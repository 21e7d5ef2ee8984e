import pytest

from foldwise.data.reader import Reading, read_table


@pytest.fixture
def saved(tmp_path):
    """Write text or bytes to a file, untranslated."""

    def save(content, name="t.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def read(saved):
    return lambda content, **reading: read_table(saved(content), Reading(**reading))
