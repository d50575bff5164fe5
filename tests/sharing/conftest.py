import pytest

from tests import needs
from tests.lab.conftest import rig  # noqa: F401


@pytest.fixture(scope="session")
def postgres():
    pytest.importorskip("psycopg", reason="sharing needs the extra: behavior-rig[colony]")
    from tests.sharing.postgres import Postgres, programs

    if not programs():
        needs.lacking_a_package("PostgreSQL's server", "postgresql")
    with Postgres() as server:
        yield server


@pytest.fixture
def colony(postgres, tmp_path):
    from tests.sharing.colony import Colony

    with Colony(postgres, tmp_path) as made:
        yield made


@pytest.fixture
def pair(colony):
    """Two computers in step, which both know the mouse m1."""
    return colony.pair()
