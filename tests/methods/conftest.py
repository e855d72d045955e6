import pytest

from racing import FRace, IteratedRace, ScreenAndRace


@pytest.fixture(params=[FRace, IteratedRace, ScreenAndRace])
def method(request):
    return request.param()
