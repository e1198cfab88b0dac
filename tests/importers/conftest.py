import pytest

from tests.cli.shell import Shell


@pytest.fixture
def memd(daemon):
    return Shell(daemon)


@pytest.fixture
def stored(memd, space):
    return lambda *words: memd.json("import", *words, "--space", space)["stored"]
