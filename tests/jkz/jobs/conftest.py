import pytest

from tests.jkz.crew import Crew


@pytest.fixture
def crew(jkz):
    return Crew(jkz)


@pytest.fixture(params=["landlock", pytest.param("bubblewrap", marks=pytest.mark.outside)])
def kind(request):
    """The line of [sandbox] that picks one of the Linux kinds."""
    return f'kind = "{request.param}"\n'
