import pytest

from tests.support.searching import Shelf


@pytest.fixture
def shelf(project, serve):
    return Shelf(project, serve)
