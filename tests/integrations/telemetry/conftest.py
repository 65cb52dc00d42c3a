import pytest

from firsthand.integrations.telemetry.tables import open_tables


@pytest.fixture
def tables():
    with open_tables() as opened:
        yield opened
