"""A shared colony at scale, and a start with no server: `python -m benchmarks.sharing`.

It starts a PostgreSQL of its own on this computer, so there is no real network in any figure. Two
of the 20 computers hold all the facts. The other 18 exchange as often, but hold no history, which
would take a gigabyte each. The session's board is simulated.
"""

import argparse
import itertools
import multiprocessing
import random
import secrets
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import datetime, timedelta
from pathlib import Path

from benchmarks.figures import Figures
from benchmarks.lab import add, whole_command
from benchmarks.timing import rig_command
from rig.journal.file import JOURNAL
from rig.lab import running
from rig.lab.concerns import YES
from rig.lab.lab import Lab
from rig.lab.planning import Request
from rig.lab.sharing import membership
from rig.lab.sharing.address import ServerAddress
from rig.lab.sharing.exchange import EVERY_S, exchange
from rig.lab.sharing.server import Bookmark, connect
from rig.lab.storage import colony_tables, facts
from rig.lab.storage.fact_kinds import TopUpGiven
from rig.lab.welfare import top_ups
from tests.sharing.postgres import Postgres, free_port

COMPUTERS, MICE, FACTS = 20, 1000, 1_000_000
TOP_UPS = 10
STARTS = 7


def one_real_day(lab):
    """The facts of a weight, a session, its decision and a top-up, and the session's id."""
    with lab.reading() as db:
        before = max(number for number, _ in facts.after(db))
    request = Request("m0", overrides={"stop.trials": "30"}, weight_g=23.0, mouse="dt")
    session = running.start(lab, request, YES).summary.header.id
    top_ups.give(lab, "m0")
    with lab.reading() as db:
        return [row for _, row in facts.after(db, before)], session


def fill(address, scratch, count):
    """Give the server that day for every mouse, on as many days up to yesterday as it takes."""
    sample = Lab.at(scratch / "sample")
    add(sample, "m0")
    rows, session = one_real_day(sample)
    days = -(-count // (MICE * len(rows)))
    began = datetime.now().astimezone().replace(hour=10) - timedelta(days)
    founder = Lab.at(scratch / "founder", clock=lambda: began)
    with founder.writing():
        for number in range(MICE):
            add(founder, f"m{number}")
    assert not membership.join(founder, address).error
    with connect(address) as server:
        for day in range(days):
            moment = began + timedelta(day)
            ticks = itertools.count(facts.milliseconds(moment) + 100_000)
            copies = [
                row._replace(
                    id=facts.new_id(moment),
                    computer=f"rig{number % COMPUTERS}",
                    tick=next(ticks),
                    entered=moment.isoformat(),
                    at=moment.isoformat(),
                    subject=f"m{number}",
                    says=row.says.replace(session, own),
                    topic=row.topic.replace(session, own),
                    last_day=str(moment.date()),
                    contest=row.contest.replace(row.last_day, str(moment.date())),
                )
                for number in range(MICE)
                for own in [secrets.token_hex(8)]
                for row in rows
            ]
            head = server.append(copies, 0, Bookmark()).after
    return head


def keep_watch(path, stop):
    lab = Lab.at(path)
    time.sleep(random.uniform(0, EVERY_S))
    while not stop.wait(EVERY_S):
        exchange(lab)


def light_computers(address, scratch, head):
    for number in range(COMPUTERS - 2):
        lab = Lab.at(scratch / f"light{number}")
        lab.create()
        address.keep(lab.folder)
        with lab.writing() as db:
            colony_tables.write_link(db, colony_tables.ColonyLink("", received=head.number))
        yield lab


def top_up_delays_s(one, other):
    for number in range(TOP_UPS):
        time.sleep(random.uniform(0, EVERY_S))
        top_ups.give(one, name := f"m{number}", 500.0, answers=YES)
        began = time.perf_counter()
        while not other.facts(TopUpGiven, name, first=one.today()):
            time.sleep(0.05)
        yield time.perf_counter() - began


def idle_exchanges_ms(lab):
    for _ in range(30):
        began, cpu = time.perf_counter(), time.process_time()
        done = exchange(lab)
        assert not (done.error or done.sent or done.received), done
        yield (time.perf_counter() - began) * 1000, (time.process_time() - cpu) * 1000


def daily_commands(figures, lab):
    commands = ["welfare", "water", "status", "cohort", "sync"]
    commands += ["weigh m77 23 --yes", "top-up m78 0.1mL --yes"]
    for command in commands:
        cpu_s, wall_s, _ = whole_command(*command.split(), "--lab", lab.folder.path)
        figures.show(f"rig {command}", wall_s, "s", at_most=1)
        figures.show("  its CPU time", cpu_s, "s")


def at_scale(figures, server, scratch, count):
    url = server.url(server.new_database())
    address = ServerAddress.from_url(url)
    head = fill(address, scratch, count)
    one, other = Lab.at(scratch / "one"), Lab.at(scratch / "other")
    cpu_s, wall_s, memory_mb = whole_command(
        "colony", "join", url, "--lab", one.folder.path, runs=1
    )
    figures.show(f"joining {MICE:,} mice and {head.number:,} facts", wall_s, "s", at_most=60)
    figures.show("  its CPU time", cpu_s, "s")
    figures.show("  its memory", memory_mb, "MB")
    shutil.copytree(one.folder.path, other.folder.path)
    with connect(address) as link:
        _, head = link.read(sys.maxsize, 0, Bookmark())
    light = list(light_computers(address, scratch, head))
    for lab in (*light, other, one):
        exchange(lab)
    daily_commands(figures, one)
    exchange(one)
    among_others(figures, one, other, light)


def among_others(figures, one, other, light):
    stop = multiprocessing.Event()
    watchers = [
        multiprocessing.Process(target=keep_watch, args=(lab.folder.path, stop), daemon=True)
        for lab in (*light, other, one)
    ]
    for each in watchers[:-1]:
        each.start()
    walls_ms, cpus_ms = zip(*idle_exchanges_ms(one), strict=True)
    name = f"an idle exchange among {COMPUTERS} computers, median"
    figures.show(name, statistics.median(walls_ms), "ms", at_most=50)
    figures.show("  its CPU time", statistics.median(cpus_ms), "ms")
    watchers[-1].start()
    delays_s = list(top_up_delays_s(one, other))
    figures.show("a top-up shows on another computer, median", statistics.median(delays_s), "s")
    figures.show(f"  the slowest of {TOP_UPS}", max(delays_s), "s", at_most=5)
    stop.set()
    for each in watchers:
        each.join()


def start_s(lab, out):
    """From the command to the first bytes of the journal."""
    words = ["run", "--subject", "m1", "--mouse", "fast", "--speed", 100, "--trials", 1, "--yes"]
    command = rig_command(*words, "--weight", 23, "--out", out, "--lab", lab.folder.path)
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while not ((out / JOURNAL).exists() and (out / JOURNAL).stat().st_size):
            assert process.poll() is None
            time.sleep(0.005)
        took_s = time.perf_counter() - began
    assert process.returncode == 0
    return took_s


def with_no_server(figures, server, scratch):
    labs = {name: Lab.at(scratch / name) for name in ("alone", "dead", "mute")}
    with socket.create_server(("127.0.0.1", 0), backlog=100) as mute:
        ports = {"dead": free_port(), "mute": mute.getsockname()[1]}
        for name, lab in labs.items():
            add(lab, "m1")
            if name in ports:
                database = server.new_database()
                membership.join(lab, ServerAddress.from_url(server.url(database)))
                ServerAddress.from_url(server.url(database, ports[name])).keep(lab.folder)
        times_s = {name: [] for name in labs}
        for number, (name, lab) in itertools.product(range(STARTS), labs.items()):
            times_s[name].append(start_s(lab, scratch / f"{name}{number}"))
    alone_s = min(times_s["alone"])
    figures.show("a start in a lab that shares nothing", alone_s, "s")
    for name in ports:
        figures.show(
            f"  later with a {name} server", min(times_s[name]) - alone_s, "s", at_most=0.2
        )


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.sharing", description=__doc__)
    parser.add_argument("--facts", type=int, default=FACTS)
    figures, count = Figures(), parser.parse_args().facts
    with tempfile.TemporaryDirectory() as scratch, Postgres(durable=True) as server:
        with_no_server(figures, server, Path(scratch))
        at_scale(figures, server, Path(scratch), count)
    return figures.status


if __name__ == "__main__":
    sys.exit(main())
