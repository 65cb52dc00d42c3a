import pytest

from accuracy.baseline import Limits


@pytest.fixture
def limits():
    return Limits(calls=3, page_chars=300, output_tokens=200, seconds=60)
