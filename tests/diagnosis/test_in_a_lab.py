"""The acceptance test in a lab, the file that it leaves, and `rig trace`."""

import getpass
import gzip
import platform
import zipfile
from dataclasses import replace
from functools import partial

import orjson
import pytest

from rig.boards.link import PortUnavailable
from rig.errors import InputError, RigError
from rig.lab import connection
from rig.lab.records import claims
from rig.lab.upkeep.acceptance import AcceptanceTest
from rig.session.runner import run_session
from rig.sim.animals.catalogue import load_animal
from rig.sim.faults import Faults, FaultyLink
from rig.sim.simulate import with_animal
from rig.sim.world import World
from rig.task.box import parse_box
from rig.task.check import load_task
from tests.diagnosis.boards import CABLE, board
from tests.lab.bench import add_mouse
from tests.lab.conftest import empty, rig  # noqa: F401
from tests.sim.emulator import emulator

BOX = "format: 1\nabout: Zelda's box\nports: {left: 1, center: 2, right: 3}\n"


@pytest.fixture
def lab(empty):  # noqa: F811
    add_mouse(empty, "Minnie")
    return replace(empty, user="Zelda Quist")


@pytest.fixture
def command(rig):  # noqa: F811
    return rig


def acceptance_on(lab, link, box=None, cable=CABLE):
    to = connection.to_simulation(box or parse_box("attic", BOX), link, live=True)
    return AcceptanceTest(lab, lambda: to, cable, handovers=20)


def contents(path):
    with zipfile.ZipFile(path) as archive:
        assert archive.namelist() == ["report.json", "wire.trace"]
        return archive.read("report.json"), gzip.decompress(archive.read("wire.trace"))


def test_one_file_has_the_versions_the_verdicts_and_a_trace_that_replays(lab, command):
    _, path = acceptance_on(lab, board()).run(lambda stage: None)
    assert [each for each in lab.folder.upkeep.rglob("*") if each.is_file()] == [path]
    report = orjson.loads(contents(path)[0])
    assert (report["format"], report["passed"], report["simulated"]) == (1, True, True)
    assert report["versions"].keys() == {"rig", "python", "pyserial", "system"}
    assert (report["board"]["version"], report["board"]["minor_version"]) == (23, 10)
    assert "the board answered as the simulator does" in command("trace", path).out
    assert claims.open_sessions(lab) == []


@pytest.mark.parametrize("fails", ["never", "finding", "opening", "reading"])
def test_the_file_names_no_person_animal_box_path_or_secret(lab, fails):
    port = str(lab.folder.path / "Zelda's port")
    (lab.folder.path / "alerts.yaml").write_text("to: [json://hunter2@here]", encoding="utf-8")

    def fail(*_):
        raise PortUnavailable(f"cannot open {port}, which SN0042 is on")

    link = board()
    test = acceptance_on(lab, link)
    if fails == "finding":
        test = replace(test, connect=fail)
    elif fails == "opening":
        link.open = fail
    elif fails == "reading":
        link.at(1.0, fail)
    result, path = test.run(lambda stage: None)
    assert result.passed == (fails == "never")
    assert any(port in each.shown for each in result.points) == (fails != "never")
    written = b" ".join([path.name.encode(), *contents(path)]).lower()
    own = [f"/{getpass.getuser()}", platform.node(), lab.folder.path.parent.name]
    for private in ("zelda", "quist", "minnie", "attic", "sn0042", "hunter2", *own):
        assert len(private) < 5 or private.lower().encode() not in written


def test_it_refuses_while_a_session_holds_the_box_and_holds_it_meanwhile(lab):
    link = board()
    test = acceptance_on(lab, link)
    where = ("attic", test.connect().place, "vi", lab.folder.path / "none", lab.now())
    session = claims.Claim("1", claims.SESSION, "Minnie", True, *where)
    with claims.holding(lab, session), pytest.raises(RigError, match="in use by Minnie's session"):
        test.run(lambda stage: None)
    assert link.now() == 0

    def try_a_session(stage):
        with pytest.raises(RigError, match="in use by a board test"), claims.holding(lab, session):
            pass

    assert test.run(try_a_session)[0].passed


@pytest.mark.parametrize(
    "wiring",
    ["pumps: {left: {step: BNC1, per_step: 15 nL, rate: 1 kHz}}", "outputs: {laser: BNC1}"],
)
def test_it_never_pulses_an_output_that_drives_something(lab, wiring):
    link = board()
    with pytest.raises(InputError, match="BNC1 drives"):
        acceptance_on(lab, link, parse_box("attic", BOX + wiring)).run(lambda stage: None)
    assert link.now() == 0


def test_a_valve_module_that_waits_for_an_argument_opens_nothing(lab):
    box = parse_box("attic", BOX + "devices: {bank: {valve_driver: {module: 1}}}")
    world = World("r2.5-v23", box, None)
    world.devices["bank"].from_line(b"B")  # the next byte says which valves to open
    test = acceptance_on(lab, FaultyLink(world, Faults(), 1), box, cable=None)
    assert test.run(lambda stage: None)[0].passed
    assert not world.left_on()


def test_a_sessions_trace_names_the_damaged_byte(tmp_path, command):
    task = load_task("vi", None, {"stop.trials": "6"})
    simulation = with_animal(task, load_animal("tireless"), 1)
    link, read, places = simulation.link, simulation.link.read, [0]

    def damaging(deadline):
        data = read(deadline)
        if len(places) == 1 and link.now() > 4 and data.startswith(b"\x01\x01\xad"):
            places.append(places[0] + 2)
            data = b"\x01\x01\xed" + data[3:]
        places[0] += len(data)
        return data

    link.read = damaging
    run_session(simulation.setup, link, tmp_path)
    said = command("trace", tmp_path, status=1).out
    assert f"Byte {places[1]} from the board" in said
    assert "is ED. There, in the report of Tup at" in said
    assert "what the board has" not in said
    assert (
        "what the board has" in command("trace", tmp_path / "wire-1.trace", "--all", status=1).out
    )


def test_what_is_no_trace_is_refused_with_the_cause(tmp_path, command):
    assert "saves one only after a fault" in command("trace", tmp_path, status=2).err
    assert "there is no file or folder" in command("trace", tmp_path / "x", status=2).err
    for content, cause in ((b"hello", "not a wire trace"), (b"PK\3\4", "is damaged")):
        (tmp_path / "x").write_bytes(content)
        assert cause in command("trace", tmp_path / "x", status=2).err


def test_the_doctor_names_a_missing_port_and_refuses_options_that_do_not_go_together(lab, command):
    doctor = ["doctor", "--lab", lab.folder.path]
    said = command(*doctor, "--acceptance", "--port", lab.folder.path / "gone", status=1).out
    assert "FAIL    USB cable: the board's port cannot be reached" in said
    assert "go with --acceptance" in command(*doctor, "--unplug", status=2).err
    assert "gives water" in command(*doctor, "--acceptance", "--guided", status=2).err
    assert "OUTPUT:INPUT" in command(*doctor, "--acceptance", "--cable", "1", status=2).err
    assert "no input Wire1" in command("emulate", "--cable", "BNC1:Wire1", status=2).err


@pytest.mark.slow
def test_the_doctor_passes_an_emulated_board_on_its_port(lab, command, monkeypatch):
    shorter = partial(AcceptanceTest, handovers=100)
    monkeypatch.setattr("rig.lab.upkeep.acceptance.AcceptanceTest", shorter)
    # How quickly a loaded machine answers is not what is tested here.
    monkeypatch.setattr("rig.diagnosis.acceptance.verdicts._ENVELOPE_S", 0.1)
    out = lab.folder.path / "result.zip"
    with emulator("--cable", "bnc1:bnc2") as (_, port):
        words = ["--acceptance", "--cable", "BNC1:BNC2", "--port", port, "--out", out]
        said = command("doctor", "--lab", lab.folder.path, *words).out
    assert "ok      edges: all 300 came back, across 100 handovers" in said
    assert "Not tested: pulled cable." in said
    assert port.encode() not in b" ".join(contents(out))
