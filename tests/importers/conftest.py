import pytest

from tests.cli.shell import Shell
from tests.importers.document import Document


@pytest.fixture
def memd(daemon):
    return Shell(daemon)


@pytest.fixture
def stored(memd, space):
    return lambda *words: memd.json("import", *words, "--space", space)["stored"]


@pytest.fixture
def document(memory, space, tmp_path):
    return Document(memory, space, tmp_path / "office.md")
