"""Labs that share one database, each through a cable of its own, and by one made-up clock."""

from dataclasses import replace
from datetime import datetime

from rig.lab.lab import Lab
from rig.lab.sharing import membership
from rig.lab.sharing.address import ServerAddress
from rig.lab.sharing.exchange import exchange
from rig.lab.storage import facts
from rig.lab.welfare import standing
from tests.lab.bench import Clock, add_mouse, calibrate
from tests.sharing.postgres import Cable


class Colony:
    def __init__(self, server, folder):
        self.server = server
        self.folder = folder
        self.database = server.empty_database()
        self.url = server.url(self.database)
        self.clock = Clock()
        self.clock.time = datetime.now().astimezone()
        self.cables = {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for cable in self.cables.values():
            cable.close()

    def lab(self, name, clock=None):
        """One that has not joined yet."""
        lab = Lab.at(self.folder / name / "Rig", name.upper(), clock or self.clock)
        lab = replace(lab, computer=name)
        lab.create()
        return lab

    def join(self, lab):
        cable = self.cables.setdefault(lab.computer, Cable(self.server))
        done = membership.join(
            lab, ServerAddress.from_url(self.server.url(self.database, cable.port))
        )
        assert not done.error
        return lab

    def pair(self):
        one, other = self.lab("a"), self.lab("b")
        add_mouse(one)
        for lab in (one, other):
            calibrate(lab)
            self.join(lab)
        sync(one)
        return one, other

    def sql(self, query, *values):
        return self.server.sql(self.database, query, *values)

    def plant(self, row):
        """Write a fact straight into the server, as a faulty or newer program might."""
        marks = ", ".join(["%s"] * len(row))
        self.sql(f"INSERT INTO rig_facts SELECT max(number) + 1, 'x', {marks} FROM rig_facts", *row)


def sync(*labs):
    for lab in labs:
        done = exchange(lab)
        assert not done.error, done.error
    return done


def settle(*labs):
    """Exchange until nobody has anything to say, which must be soon."""
    for _ in range(6):
        moved = [sync(lab) for lab in labs]
        if not any(each.sent or each.received for each in moved):
            return
    raise AssertionError("the computers keep answering each other")


def rows_of(lab):
    with lab.reading() as db:
        return {row.id: row for _, row in facts.after(db)}


def concerns_of(lab, kind):
    return [each for each in standing.welfare(lab).concerns if each.kind == kind]
