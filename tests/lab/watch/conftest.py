import pytest

from rig.lab.watch import keeper, routes
from tests.lab.watch.listening import Listener


@pytest.fixture
def listener():
    with Listener() as made:
        yield made


@pytest.fixture
def quick(monkeypatch):
    """A watch in this process looks and retries often."""
    monkeypatch.setattr(keeper, "_LOOK_S", 0.1)
    monkeypatch.setattr(routes, "_FIRST_RETRY_S", 0.1)
