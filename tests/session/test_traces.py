import threading

from rig.boards.wire_trace import Passage, read_trace
from rig.session.runner import run_session
from rig.session.sinks import traces
from rig.sim.animals.catalogue import load_animal
from rig.sim.faults import Faults
from rig.sim.simulate import with_animal
from rig.task.check import load_task


def run_live(folder, unplug_at=()):
    task = load_task("vi", None, {"stop.trials": "30"})
    simulation = with_animal(task, load_animal("tireless"), 1, faults=Faults())
    link = simulation.link
    for time_s in unplug_at:
        link.at(time_s, lambda: link.unplug(0.5))
    return run_session(simulation.setup, link, folder)


def passages(path):
    with path.open("rb") as file:
        return [each.passage for each in read_trace(file, path.name)]


def test_a_session_with_no_fault_saves_no_trace(tmp_path):
    assert run_live(tmp_path).ending.reason == "trials"
    assert traces.traces_in(tmp_path) == []


def test_breaks_save_the_trace_up_to_the_latest_in_few_files(tmp_path):
    run_live(tmp_path, range(5, 45, 5))
    paths = traces.traces_in(tmp_path)
    assert 1 <= len(paths) <= traces.MOST_TRACES
    assert passages(paths[-1]).count(Passage.LOST) == 8
    assert passages(paths[0])[-2:] == [Passage.LOST, Passage.CLOSED]


def test_saving_is_off_the_control_loop_and_a_full_disk_does_not_stop_the_session(
    tmp_path, monkeypatch, caplog
):
    threads = []

    def full_disk(path, replace):
        threads.append(threading.current_thread())
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(traces, "whole_file", full_disk)
    assert run_live(tmp_path, [5]).ending.reason == "trials"
    assert threads and threading.current_thread() not in threads
    assert "The wire trace was not saved" in caplog.text
