import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick",
    max_examples=25,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def reference_folder():
    """Third-party data and other systems' numbers, which are not part of the project."""
    folder = os.environ.get("POSTERIORI_REFERENCE_DATA")
    if not folder or not Path(folder, "reference").is_dir():
        pytest.skip("POSTERIORI_REFERENCE_DATA is not set")
    return Path(folder)
