"""The run as a whole: its reports, its folder, interruptions, processes and a Dask cluster."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from xml.etree import ElementTree

import psutil
import pytest

import rig
from rig.analysis.parallel import SERIAL, Workers
from rig.errors import InputError, RigError
from rig.lab.storage.folder import LabFolder
from rig.nightly import night as nights
from rig.nightly.cohorts import load_config
from rig.nightly.life import Birth, live
from rig.nightly.night import run_night
from rig.nightly.store import Store
from rig.session.trial import Trial
from tests.campaigns import RIG, process, wait_for

SMALL = """format: 1
about: <b>bold</b>
mouse: dt
start: vi
sessions: 1
parameters: {vi: {stop.trials: 20}}
expect: {water: true, edges: true}
cohorts:
  good: {mice: 3}
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a config in this process, with a page that costs nothing to draw."""
    monkeypatch.setattr("rig.nightly.report.write_report", lambda _, path: path.touch())

    def night(text=SMALL, workers=SERIAL, out="out", **options):
        (tmp_path / "night.yaml").write_text(text)
        lab = LabFolder(tmp_path / "lab")
        return run_night(tmp_path / "night.yaml", lab, tmp_path / out, workers, **options)

    return night


def lives(folder):
    return {each.stem: each.read_bytes() for each in folder.glob("mice/[!.]*.json")}


def interrupt(run, text=SMALL):
    def progress(_, done, total):
        if done == 3:
            raise KeyboardInterrupt

    with pytest.raises(RigError, match="Interrupted with 2 of 3 mice done"):
        run(text, Workers(1, progress=progress))


def command(*words):
    return subprocess.run([*RIG, *map(str, words)], capture_output=True, encoding="utf-8")


@pytest.mark.slow
def test_failure_exits_1_with_reports_and_a_command_that_reproduces_it(tmp_path):
    config, out = tmp_path / "my night.yaml", tmp_path / "out"
    config.write_text(SMALL + "  leaky: {mice: 2, valve_flow: {left: 2, right: 2}}\nseed: fresh")
    first = command("nightly", config, "--out", out, "--jobs", 1)
    assert first.returncode == 1, first.stderr
    assert "FAILED: 1 of 6 checks, on 5 mice" in first.stdout
    assert not os.listdir(os.environ["RIG_LAB"])  # noqa: PTH208

    suites = ElementTree.parse(out / "junit.xml").getroot()
    assert (suites.get("tests"), suites.get("failures")) == ("6", "1")
    (failure,) = suites.findall("testsuite[@name='leaky']/testcase[@name='water']/failure")
    *_, why, again = failure.text.splitlines()
    assert why.startswith("leaky_002: on day 1 in vi, the ")
    page = (out / "report.html").read_text(encoding="utf-8")
    assert "leaky_002: on day 1" in page and "data:image/svg" in page
    assert "&lt;b&gt;bold" in page and "<b>" not in page

    words = shlex.split(again.partition("To reproduce: rig ")[2], posix=os.name != "nt")
    second = command(*(word.strip('"') for word in words))
    assert second.returncode == 1
    assert why in second.stdout
    kept = out / "again" / "leaky_002"
    assert lives(kept) == {"leaky_002": lives(out)["leaky_002"]}
    (session,) = kept.glob("labs/leaky_002/sessions/leaky_002/*")
    assert len(rig.load(session).trials) == 20


def test_interrupted_run_goes_on_with_its_own_seed_and_ends_as_an_unbroken_one(run, tmp_path):
    interrupt(run, SMALL + "seed: fresh")
    assert not (tmp_path / "out" / "junit.xml").exists()
    seed, said, counts = json.loads((tmp_path / "out/run.json").read_text())["seed"], [], []
    workers = Workers(1, progress=lambda _, done, total: counts.append(total))
    night = run(SMALL + "seed: fresh  # a comment changes nothing", workers, say=said.append)
    assert (night.passed, night.run.seed, set(counts)) == (True, seed, {1})
    assert said == ["Continuing: 2 of 3 mice are done already."]
    assert lives(night.folder) == lives(run(out="unbroken", seed=seed).folder)
    assert len(set(lives(night.folder).values())) == 3


@pytest.mark.slow
@pytest.mark.parametrize("change", ["config", "protocol", "seed", "code"])
def test_unfinished_run_is_set_aside_if_anything_changed(change, run, tmp_path, monkeypatch):
    interrupt(run)
    before, said = lives(tmp_path / "out"), []
    if change == "protocol":
        (tmp_path / "lab/protocols").mkdir(parents=True)
        text = "format: 1\nextends: vi\nparameters: {reward: 3 uL}"
        (tmp_path / "lab/protocols/vi.yaml").write_text(text)
    if change == "code":
        monkeypatch.setattr(nights, "rig_digest", lambda: "newer")
    text = SMALL.replace("20", "21") if change == "config" else SMALL
    night = run(text, seed=2 if change == "seed" else None, say=said.append)
    (news,) = said
    assert "cannot be continued" in news
    (earlier,) = night.folder.glob("earlier/*")
    assert lives(earlier) == before
    assert (lives(night.folder)["good_001"] == before["good_001"]) == (change == "code")


@pytest.mark.slow
def test_damaged_result_is_run_again(run, tmp_path):
    interrupt(run)
    before = lives(tmp_path / "out")
    (tmp_path / "out/mice/good_001.json").write_bytes(before["good_001"][:50])
    assert lives(run().folder)["good_001"] == before["good_001"]


def test_ctrl_c_inside_a_session_interrupts_the_run_and_fails_no_mouse(run, tmp_path, monkeypatch):
    finish = Trial.finish

    def pressing(trial, time_s):
        finish(trial, time_s)
        if trial.number == 5:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(Trial, "finish", pressing)
    with pytest.raises(RigError, match="Interrupted with 0 of 3"):
        run()
    assert {each.name for each in (tmp_path / "out").glob("*")} <= {"run.json", ".nightly.lock"}


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no termination signal")
def test_terminated_run_leaves_no_worker_and_goes_on_to_the_same_results(run, tmp_path):
    text, out = SMALL.replace("mice: 3", "mice: 12").replace("20", "100"), tmp_path / "out"
    (tmp_path / "night.yaml").write_text(text)
    with process("nightly", tmp_path / "night.yaml", "--out", out, "--jobs", 2) as running:
        wait_for(lambda: lives(out), running)
        workers = psutil.Process(running.pid).children(recursive=True)
        running.terminate()
        assert running.wait(30) == 1
        told = running.stdout.read()
    assert "The same command goes on" in told and "Traceback" not in told
    assert workers
    assert all(each.status() == "zombie" for each in psutil.wait_procs(workers, 0.5)[1])
    assert not (out / ".scratch").exists()
    done = lives(out)
    assert 0 < len(done) < 12
    assert lives(run(text, out="alone", only=list(done)).folder) == done


def test_each_night_starts_anew_and_only_so_many_earlier_ones_are_kept(run, tmp_path):
    (tmp_path / "out/earlier/mine").mkdir(parents=True)
    (tmp_path / "out/cron.log").write_text("mine")
    text = SMALL.replace("mice: 3", "mice: 1") + "seed: fresh\nkeep_runs: 2"
    seeds = [run(text).run.seed for _ in range(4)]
    kept = sorted((tmp_path / "out").glob("earlier/*/run.json"))
    assert [json.loads(each.read_text())["seed"] for each in kept] == seeds[1:3]
    assert len(set(seeds)) == 4
    assert all((each.parent / "junit.xml").is_file() for each in kept)
    assert (tmp_path / "out/earlier/mine").is_dir() and (tmp_path / "out/cron.log").is_file()
    assert not list(tmp_path.rglob("journal.jsonl"))


@pytest.mark.parametrize("name", ["report.html", "run.json"])
def test_somebody_elses_file_is_never_replaced(name, run, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / name).write_text("[1]")
    with pytest.raises(InputError, match=f"holds {name}, but no nightly run"):
        run()
    assert (tmp_path / "out" / name).read_text() == "[1]"


def test_two_runs_cannot_share_a_folder(run, tmp_path):
    with Store(tmp_path / "out").held(), pytest.raises(RigError, match="another nightly run"):
        run()


def test_unknown_mouse_is_refused_with_a_suggestion(run):
    with pytest.raises(InputError, match="did you mean 'good_001'"):
        run(only=["good-001"])


def test_mouse_needs_none_of_the_clients_files_but_needs_its_code(tmp_path):
    lab = LabFolder(tmp_path / "lab")
    lab.protocols.mkdir(parents=True)
    (lab.protocols / "vi.yaml").write_text("format: 1\nextends: vi\nparameters: {reward: 7 uL}")
    (lab.path / "night.yaml").write_text(SMALL)
    (cohort,) = load_config(lab.path / "night.yaml", lab).cohorts
    shutil.rmtree(lab.path)
    life, _ = live(Birth(cohort, "good_001", 1, nights.rig_digest()))
    assert life.days[0].ledger_ul == 6 * 7  # six rewards, of the lab's own size
    with pytest.raises(RigError, match="a Dask worker has other code"):
        live(Birth(cohort, "good_001", 1, "older"))


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_shipped_config_passes_on_a_dask_cluster_as_it_does_here(tmp_path):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        done = command("nightly", "--out", tmp_path, "--scheduler", cluster.scheduler_address)
    assert done.returncode == 0, done.stdout + done.stderr
    everyone = {name: json.loads(text) for name, text in lives(tmp_path).items()}
    foragers = [life for life in everyone.values() if life["training_days"]]
    assert len(foragers) >= 11
    assert all([day["stage"] for day in life["days"]].count("vi") == 10 for life in foragers)
    assert len({life["training_days"] for life in foragers}) > 1
    cases = ElementTree.parse(tmp_path / "junit.xml").findall(
        "testsuite[@name='standard']/testcase"
    )
    assert len(cases) == 8

    store, config = Store(tmp_path), load_config(None, LabFolder.find())
    (cohort,) = (each for each in config.cohorts if each.name == "outages")
    here, _ = live(Birth(cohort, "outages_002", 1, nights.rig_digest()))
    assert here == store.life("outages_002")
