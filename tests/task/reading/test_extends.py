import pytest

from rig.errors import InputError
from rig.task.check import load_task
from rig.yamlfile import FileProblems
from tests.task.bench import rows


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        path = tmp_path / f"{name}.yaml"
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"format: 1\n{text}\n", encoding="utf-8")
        return path

    return write


def test_short_parameter_changes_the_default_and_keeps_the_range(write):
    path = write("rich", "extends: vi\nparameters: {reward: 4 uL, hold_max: {max: 9 s}}")
    reward, hold_max = map(load_task(path).parameters.get, ("reward", "hold_max"))
    assert (reward.value, reward.high, reward.about) == (4, 10, "Water for a baited choice.")
    assert (hold_max.value, hold_max.high) == (0.4, 9)
    with pytest.raises(FileProblems, match=r"rich.yaml:3: '40 µL' must be at most 10"):
        load_task(write("rich", "extends: vi\nparameters: {reward: 40 uL}"))


def test_events_merge_but_a_time_and_lights_replace(write):
    text = """extends: vi
states:
  leave_left: {on: {right.in: end, left.empty: null}, after: {2 s: end}}
  choose: {light: {left: 50 %}}"""
    states = load_task(write("child", text)).states
    assert [way.text for way in states["leave_left"].ways] == ["center.occupied", "right.in", "2 s"]
    assert [switch.name.text for switch in states["choose"].switches] == ["left"]


def test_new_values_go_above_those_that_use_them(write):
    text = """extends: vi
parameters: {pairs: null, block_length: null}
trial:
  block: null
  rich: 0.9
  p_left: rich
  p_right: 1 - p_left
  extra: 1 s
  hold: hold_min + hold_max + extra"""
    first = rows(load_task(write("child", text)), 1)[0]
    assert (first["p_left"], first["p_right"], first["hold"]) == (0.9, 0.1, 1.6)


def test_parent_is_found_beside_by_path_and_under_the_childs_own_name(write, tmp_path):
    write("my lab/vi", "extends: vi\nparameters: {reward: 3 uL}")
    write("my lab/réversé", "extends: vi\nparameters: {hold_min: 0 s}")
    task = load_task(write("child", "extends: my lab/réversé.yaml"))
    assert (task.parameters["reward"].value, task.parameters["hold_min"].value) == (3, 0)
    assert len(task.protocol.sources) == 4
    assert load_task("vi", protocol_folders=[tmp_path / "my lab"]).parameters["reward"].value == 3


def test_mistake_in_the_parent_is_reported_in_the_parent(write):
    write("base", "states:\n  a: {on: {lfet.in: end}}")
    with pytest.raises(FileProblems, match=r"base.yaml:3: unknown port"):
        load_task(write("child", "extends: base"))


def test_section_left_empty_does_not_silently_remove_the_stop_rules(write):
    with pytest.raises(FileProblems, match=r"child.yaml:3: 'stop' has no value"):
        load_task(write("child", "extends: vi\nstop:\n  # trials: 100"))


def test_circles_and_long_chains_are_refused(write):
    write("a", "extends: b")
    with pytest.raises(InputError, match=r"a.yaml:2: 'b' leads back"):
        load_task(write("b", "extends: a"))
    paths = [write(f"n{n}", f"extends: {f'n{n - 1}' if n else 'vi'}") for n in range(9)]
    assert load_task(paths[7]).states
    with pytest.raises(InputError, match="limited to 8 levels"):
        load_task(paths[8])
