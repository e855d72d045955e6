import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """The folder of outside files: instances, irace scenarios and oracle tables."""
    if "RACE_TEST_DATA" not in os.environ:
        pytest.skip("RACE_TEST_DATA is not set")
    return Path(os.environ["RACE_TEST_DATA"])
