"""Moving facts between a lab's database and the server, a batch at a time.

The lab's database is never locked while the network is awaited.
"""

from dataclasses import replace

from rig.errors import RigError
from rig.lab.lab import Lab
from rig.lab.records import subjects
from rig.lab.sharing import intake, shared_files
from rig.lab.sharing.server import Bookmark, ColonyServer, Rewound
from rig.lab.storage import colony_tables, facts
from rig.lab.storage.colony_tables import ColonyLink
from rig.lab.storage.facts import StoredFact

# A session that starts may have to wait for one batch to be stored. A lab with no facts of its own
# has no animal to start, and is filled faster in large ones.
BATCH = 2000
_FILLING_BATCH = 50_000
_CACHE_KB = 200_000
_MOST_ROUNDS = 10


class Transfer:
    """The facts' part of one exchange. Hold `exchange.one_at_a_time` around it."""

    def __init__(self, lab: Lab, server: ColonyServer, name: str) -> None:
        self._lab = lab
        self._server = server
        self._name = name
        self.sent = 0
        self.received = 0
        with lab.reading() as db:
            link = colony_tables.read_link(db)
            self._is_empty = not db.execute("SELECT 1 FROM facts WHERE kind = 'subject'").fetchone()
        self._link = link or self._start_over()  # a database that was rebuilt has none

    def run(self) -> shared_files.FileNews:
        """Go on until both sides have everything."""
        for _ in range(_MOST_ROUNDS):
            try:
                self._read_all()
                news = shared_files.reconcile(self._lab)
                if self._is_empty and self.received > BATCH:
                    intake.trust_stages(self._lab)
                intake.judge(self._lab)  # by the curricula that have just come
                if self._send_all():
                    return news
            except Rewound:
                self._link = self._start_over()
        raise RigError("the colony's database keeps changing under this computer; try again")

    @property
    def _witness(self) -> Bookmark:
        return Bookmark(self._link.witness, self._link.witness_batch)

    def _start_over(self) -> ColonyLink:
        with self._lab.writing() as db:
            return colony_tables.start_over(db, self._name)

    def _read_all(self) -> None:
        most = _FILLING_BATCH if self._is_empty else BATCH
        while True:
            rows, mark = self._server.read(self._link.received, most, self._witness)
            if not rows:
                return
            sound, refused = intake.vet(rows)
            added = {each.topic for each in sound if each.kind == "subject"}
            on_server = self._server.additions(added) if added else set()
            with self._lab.writing() as db:
                db.execute(f"PRAGMA cache_size = -{_CACHE_KB}")
                intake.refuse(db, refused)
                self.received += intake.take_in(self._lab, sound, on_server)
                link = replace(self._link, received=mark.number)
                query = f"SELECT 1 FROM facts WHERE {colony_tables.UNSENT}"
                if not db.execute(query, vars(link)).fetchone():  # it spares a second commit
                    link = replace(link, sent=facts.newest(db))
                self._advance(link, mark)

    def _send_all(self) -> bool:
        """False if the server has news of a subject that must be read first."""
        while True:
            rows, last = self._next_to_send()
            if last == self._link.sent:
                return True
            link, mark = replace(self._link, sent=last), self._witness
            if rows:
                if not (done := self._server.append(rows, link.received, mark)):
                    return False
                mark = done.after
                self.sent += done.after.number - done.before.number
                if done.before.number == link.received:  # so there is no need to read them back
                    link = replace(link, received=mark.number)
            self._advance(link, mark)

    def _next_to_send(self) -> tuple[list[StoredFact], int]:
        """A batch, and the number here up to which nothing else has to be sent."""
        query = f"""SELECT sequence, {", ".join(StoredFact._fields)} FROM facts
            WHERE {colony_tables.UNSENT} ORDER BY sequence LIMIT {BATCH}"""
        with self._lab.reading() as db:
            found = db.execute(query, vars(self._link)).fetchall()
            newest = facts.newest(db)
            clashing = colony_tables.clashes(db)
        rows = [StoredFact._make(each[1:]) for each in found]
        if clashing:
            rows = [each for each in rows if subjects.folded(each.subject) not in clashing]
        return rows, found[-1][0] if len(found) == BATCH else newest

    def _advance(self, link: ColonyLink, seen: Bookmark) -> None:
        if seen.number > link.witness:
            link = replace(link, witness=seen.number, witness_batch=seen.batch)
        with self._lab.writing() as db:
            colony_tables.write_link(db, link)
        self._link = link
