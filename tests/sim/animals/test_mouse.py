import pytest

from rig.sim.animals.catalogue import animal_from_record, animal_record, load_animal
from rig.sim.simulate import with_animal
from rig.sim.world import SimulatedValve
from rig.task.check import load_task
from rig.yamlfile import FileProblems
from tests.session.running import Run


@pytest.fixture(scope="module")
def long_run(tmp_path_factory):
    settings = {"stop.trials": "6000", "stop.water": "20 mL", "stop.duration": "10 h"}
    return Run(tmp_path_factory.mktemp("long"), settings=settings).go()


def test_mouse_forages_as_the_double_trace_model_does(long_run):
    trials = long_run.trials
    switched, paid = (trials.choice != trials.choice.shift())[1:], trials.rewarded.shift()[1:]
    assert trials.rewarded.mean() == pytest.approx(0.4045, abs=0.02)
    assert switched[paid == 1].mean() == pytest.approx(0.411, abs=0.03)
    assert switched[paid == 0].mean() == pytest.approx(0.563, abs=0.03)


def test_mouse_has_a_body(long_run):
    trials = long_run.trials
    assert trials.reaction_s.mean() == pytest.approx(0.2, abs=0.01)
    assert 1 - len(trials) / len(long_run.visits("hold_still")) == pytest.approx(0.08, abs=0.015)
    side_pokes = long_run.events.event.isin(["left.in", "right.in"]).sum()
    assert 0.01 < side_pokes / len(trials) - 1 < 0.1
    leaving = long_run.states[long_run.states.state.str.startswith("leave")]
    stayed_s = (leaving.end_s - leaving.start_s).to_numpy()
    assert stayed_s[trials.rewarded == 1].mean() > 3 * stayed_s[trials.rewarded == 0].mean()


def test_schedule_is_the_papers(long_run):
    trials = long_run.trials
    lengths = trials.groupby("block").size()[:-1]
    assert 50 <= lengths.min() < 60
    assert 140 < lengths.max() <= 150
    assert set(zip(trials.p_left, trials.p_right, strict=True)) == {
        (0.1, 0.4),
        (0.4, 0.1),
        (0.25, 0.25),
    }
    assert (trials.hold_s.min(), trials.hold_s.max()) == pytest.approx((0.2, 0.4), abs=0.001)


def test_mouse_slows_as_it_drinks_and_then_quits(tmp_path):
    run = Run(tmp_path, animal="dt").go()
    lengths_s = run.trials.end_s - run.trials.start_s
    assert lengths_s.tail(100).mean() > 1.25 * lengths_s.head(100).mean()
    assert run.info["end_reason"] == "idle"


def test_mouse_goes_by_the_lights_alone(tmp_path):
    seeing = Run(tmp_path / "lit", "follow_light", settings={"stop.trials": "200"})
    blind = Run(tmp_path / "dark", "follow_light", settings={"stop.trials": "200"})
    blind.world.dead_lights = {"left", "center", "right"}
    assert seeing.go().trials.correct.mean() > 0.9
    assert blind.go().trials.correct.mean() == pytest.approx(1 / 3, abs=0.1)


def test_mouse_gives_up_on_a_dry_box(tmp_path):
    run = Run(tmp_path, animal="dt")
    run.world.valves = dict.fromkeys(run.world.valves, SimulatedValve(flow_ul_per_s=0))
    assert run.go().info["end_reason"] == "idle"
    assert 100 < run.info["trials"] <= 150


@pytest.mark.parametrize("name", ["dt", "tireless", "naive", "rat"])
def test_animal_comes_back_from_the_journal_as_it_was(name):
    file = load_animal(name)
    assert animal_from_record(animal_record(file)) == file.model_copy(update={"extends": None})


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("model: td", "model"),
        ("species: mose", "did you mean 'mouse'"),
        ("thirst:", "has no value"),
        ("parameters: {alpha: 7}", "alpha"),
        ("reaction_time: 0.2", "needs a unit"),
        ("early_exits: 8", "less than or equal to 1"),
        ("thrist: 1 mL", "did you mean 'thirst'"),
    ],
)
def test_mistake_in_an_animals_file_is_reported_at_its_line(line, message, tmp_path):
    path = tmp_path / "mine.yaml"
    path.write_text(f"format: 1\nextends: dt\n{line}\n")
    with pytest.raises(FileProblems, match=rf"mine\.yaml:3: .*{message}"):
        load_animal(path)


def test_another_model_starts_from_its_own_parameters(tmp_path):
    path = tmp_path / "guesser.yaml"
    path.write_text("format: 1\nextends: tireless\nmodel: random\n")
    task = load_task("vi", overrides={"stop.trials": "5"})
    assert with_animal(task, load_animal(path), 1).run(tmp_path / "out").trials == 5
