import pytest

from rig.authoring import Checker
from rig.lab.storage.folder import LabFolder
from rig.nightly.cohorts import DEFAULT, EXAMPLES, load_config
from rig.yamlfile import FileProblems


def write(folder, text):
    (folder / "night.yaml").write_text(text, encoding="utf-8")
    return folder / "night.yaml"


@pytest.mark.slow
@pytest.mark.parametrize("path", [DEFAULT, *sorted(EXAMPLES.glob("*.yaml"))], ids=lambda p: p.stem)
def test_rig_check_passes_the_shipped_configs(path, tmp_path):
    assert Checker(LabFolder(tmp_path)).check(str(path)).endswith("a nightly config")


def test_cohort_takes_from_the_top_of_the_file_what_it_does_not_set(tmp_path):
    text = (
        "format: 1\nsessions: '3'\nfaults: {delay: 1 ms}\n"
        "expect: {water: {within: 9 %}, edges: true}\n"
        "cohorts:\n  a: {mice: 1}\n"
        "  b: {mice: 2, faults: null, expect: {edges: false, endings: true}}"
    )
    a, b = load_config(write(tmp_path, text), LabFolder(tmp_path)).cohorts
    assert (a.entry.faults.delay, b.entry.faults, b.entry.sessions) == (0.001, None, 3)
    assert [name for name, on in b.entry.expect if on] == ["water", "endings"]
    assert b.entry.expect.water.within == 0.09
    assert b.mice == ["b_001", "b_002"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("mice: 0", "greater than or equal to 1"),
        ("mice: 10001", "less than or equal to 10000"),
        ("mice: true", "valid integer"),
        ("sesions: 3", "did you mean 'sessions'"),
        ("board: r9", "board"),
        ("mouse: niave", "did you mean 'naive'"),
        ("curriculum: gone.yaml", "there is no curriculum file"),
        ("box: gone", "unknown box"),
        ("goal: vii", "did you mean 'vi'"),
        ("start: nowhere", "has no stage 'nowhere'"),
        ("parameters: {vii: {reward: 3 uL}}", "has no stage 'vii'"),
        ("parameters: {vi: {reward: 3 L}}", "reward"),
        ("dead_lights: centre", "did you mean 'center'"),
        ("valve_flow: {middle: 0}", "no port 'middle'"),
        ("faults: {delay: 5}", "needs a unit"),
        ("expect: {edges: }", "write true, false, or its settings"),
        ("expect: {water: {within: 5}}", "more than the whole"),
        ("expect: {water: {withn: 5 %}}", "did you mean 'within'"),
        ("expect: {endings: {by: [fault]}}", "unknown value 'fault'"),
        ("expect: {blocks: true}", "'length' is missing"),
        ("expect: {blocks: {length: 9, pairs: [0.1, 0.4]}}", r"each pair is \[left, right\]"),
        ("expect: {graduation: {days: [7, 2]}}", r"\[least, most\]"),
        ("expect: {graduation: {days: [2, 14]}}", "raise 'training_days'"),
        ("expect: {graduation: {never: true}, baiting: true}", "has no sessions; set it to false"),
    ],
)
def test_mistake_is_reported_at_its_line(line, message, tmp_path):
    mice = "about: x" if line.startswith("mice") else "mice: 1"
    text = f"format: 1\nexpect: {{edges: true}}\ncohorts:\n  c:\n    {mice}\n    {line}\n"
    with pytest.raises(FileProblems, match=rf"night\.yaml:6: .*{message}"):
        load_config(write(tmp_path, text), LabFolder(tmp_path))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cohorts: {c: {mice: 1}}", "2: nothing is expected of c"),
        ("cohorts: {../x: {mice: 1}}\nexpect: {edges: true}", "2: .* cannot be a cohort's name"),
        ("cohorts: {c: {mice: 1}, C: {mice: 1}}\nexpect: {edges: true}", "only in letter case"),
        ("cohorts: {c: {mice: 1}}\nexpect: {edges: true}\nseed: today", "4: seed: .*'fresh'"),
        ("cohorts: {c: {mice: 1, start: vi}}\nexpect: {graduation: true}", "3: c starts in its"),
        ("cohorts: {c: {mice: 1, goal: follow_light}}\nexpect: {baiting: true}", "3: .*p_left"),
        ("cohort: {c: {mice: 1}}\nexpect: {edges: true}", "did you mean 'cohorts'"),
    ],
)
def test_rig_check_refuses_a_config_that_could_not_mean_what_it_says(text, message, tmp_path):
    with pytest.raises(FileProblems, match=message):
        Checker(LabFolder(tmp_path)).check(str(write(tmp_path, f"format: 1\n{text}\n")))


def test_rig_check_also_finds_mistakes_in_the_files_that_a_config_names(tmp_path):
    (tmp_path / "course.yaml").write_text("format: 1\nstages:\n  only: {protocol: vii}\n")
    text = "format: 1\ncurriculum: course.yaml\nexpect: {edges: true}\ncohorts: {c: {mice: 1}}"
    with pytest.raises(FileProblems, match=r"course\.yaml:3: unknown protocol 'vii'"):
        Checker(LabFolder(tmp_path / "lab")).check(str(write(tmp_path, text)))
