"""What a protocol's states do, as seen on a simulated board's pins."""

import pytest

from rig.boards.profiles import NAMED_BOARDS
from rig.session.commands import ContinueCommand, DropCommand, PauseCommand
from tests.task.bench import BOX, Watched, play, scripted, task_of

EVERY_BOARD = pytest.mark.parametrize("board", NAMED_BOARDS)
REST = "rest: {on: {right.in: end}}"


@EVERY_BOARD
def test_ttl_levels_and_edges_mean_the_same_on_every_board(board, tmp_path):
    text = f"""
    states:
      a: {{on: {{sensor.high: b}}}}
      b: {{output: [tone], on: {{sensor.low: c}}}}
      c: {{on: {{sensor.rise: d}}}}
      d: {{output: [laser], on: {{sensor.fall: rest}}}}
      {REST}
    """
    run = play(tmp_path, text, [(1, "sensor", 0.25), (2, "sensor", 0.5)], board=board)
    assert run.pin("BNC1") == [(1, 1), (1, 1), (1.25, 0), (1.25, 0), (2, 1), (2.5, 0)]  # in and out
    assert run.pin("BNC2") == [(2, 1), (2.5, 0)]
    assert run.times("sensor.rise") == [1, 2]


def test_nose_already_in_a_port_counts_as_a_level_but_not_as_an_event(tmp_path):
    text = f"""
    states:
      delay: {{after: {{1 s: edge}}}}
      edge: {{on: {{left.in: end}}, after: {{0.2 s: level}}}}
      level: {{on: {{left.occupied: leave}}}}
      leave: {{on: {{left.empty: rest}}}}
      {REST}
    """
    run = play(tmp_path, text, [(0.5, "left", 1)])
    assert [run.entered(name) for name in ("level", "leave", "rest")] == [[1.2], [1.2001], [1.5]]


@EVERY_BOARD
def test_pulse_train_keeps_its_delay_width_and_rate_across_states(board, tmp_path):
    text = f"""
    timers:
      train: {{output: laser, delay: 0.1 s, duration: 5 ms, rate: 20 Hz, pulses: 3}}
    states:
      a: {{start: train, after: {{0.152 s: b}}}}
      b: {{after: {{1 s: rest}}}}
      {REST}
    """
    run = play(tmp_path, text, board=board)
    assert run.pin("BNC2") == [(0.1, 1), (0.105, 0), (0.15, 1), (0.155, 0), (0.2, 1), (0.205, 0)]
    assert run.times("train.start") == [0.1, 0.15, 0.2]


def test_endless_train_dims_a_light_until_it_is_cancelled(tmp_path):
    text = """
    timers:
      blink: {light: {center: 20 %}, duration: 0.1 s, rate: 4 Hz, pulses: forever}
    states:
      a: {start: blink, on: {center.in: b}}
      b: {cancel: blink, on: {right.in: end}}
    """
    run = play(tmp_path, text, [(0.55, "center")])
    assert run.pin("PWM2") == [(0, 51), (0.1, 0), (0.25, 51), (0.35, 0), (0.5, 51), (0.55, 0)]


def test_drawn_timer_lasts_as_its_column_says(tmp_path):
    text = """
    trial: {long: "uniform(0.2 s, 0.6 s)"}
    timers: {cue: {output: tone, duration: long}}
    states:
      a: {start: cue, on: {cue.end: b}}
      b: {start: cue, record: {done: true}, after: {long: end}}
    stop: {trials: 3}
    """
    run = play(tmp_path, text, until=9)
    assert list(run.trials.end_s - run.trials.start_s) == pytest.approx(
        list(2 * run.trials.long_s + 0.0001)
    )


def test_deadline_that_passes_in_another_state_is_not_missed(tmp_path):
    text = f"""
    timers: {{limit: {{duration: 1 s}}}}
    states:
      begin: {{start: limit, then: wait}}
      wait: {{on: {{left.in: busy, limit.stopped: rest}}}}
      busy: {{after: {{0.5 s: wait}}}}
      {REST}
    """
    assert play(tmp_path, text, [(0.8, "left")]).entered("rest") == [1.3001]


@EVERY_BOARD
def test_counter_counts_from_its_reset_even_in_a_state_that_restarts(board, tmp_path):
    text = f"""
    counters: {{licks: {{event: left.in, count: 3}}}}
    states:
      before: {{after: {{1 s: zero}}}}
      zero: {{reset: licks, then: work}}
      work: {{on: {{left.in: work, licks.reached: rest}}, after: {{0.5 s: end}}}}
      {REST}
    """
    pokes = [(time_s, "left") for time_s in (0.2, 0.5, 1.2, 1.6, 2)]
    assert play(tmp_path, text, pokes, board=board).entered("rest") == [2.0001]


def test_brightness_and_flags_set_lights_and_a_state_can_darken_what_is_always_on(tmp_path):
    text = """
    trial: {odd: "mod(trial, 2) == 1"}
    always: {output: {house: 40 %}}
    states:
      a: {light: {left: 50 %, center: 0.1 %, right: odd}, after: {1 s: b}}
      b: {output: {house: false}, after: {0.5 s: c}}
      c: {record: {done: true}, after: {0.5 s: end}}
    stop: {trials: 2}
    """
    run = play(tmp_path, text, until=9)
    assert (run.pin("PWM1")[0], run.pin("PWM2")[0]) == ((0, 128), (0, 1))
    assert run.pin("PWM3") == [(0, 255), (1, 0)]
    assert run.pin("PWM4")[:5] == [(0, 102), (1, 0), (1.5, 102), (2.0001, 0), (2.0002, 102)]
    assert run.pin("PWM4")[-1][1] == 0


def test_always_on_output_stays_on_through_a_pause_and_a_free_drop(tmp_path):
    text = """
    always: {output: [tone]}
    free_drop: 3 uL
    states:
      wait: {interruptible: true, light: [left], on: {left.in: end}}
    """
    simulation = scripted(task_of(text), until=4)
    for time_s, command in enumerate((PauseCommand(), DropCommand(), ContinueCommand()), 1):
        simulation.tell(time_s, command)
    run = Watched(simulation, tmp_path / "session")
    assert [value for _, value in run.pin("BNC1")] == [1, 0]
    assert [value for _, value in run.pin("PWM1")] == [255, 0, 255, 0]
    assert run.delivered_ul["left"] == pytest.approx(3, rel=0.01)


@EVERY_BOARD
def test_module_gets_its_bytes_in_order_and_a_message_on_stopping(board, tmp_path):
    text = f"""
    states:
      a: {{after: {{1 s: b}}}}
      b: {{send: {{motors: [7, 0, trial + 100, true]}}, then: rest}}
      {REST}
    stop: {{send: {{motors: [255, 0]}}}}
    """
    run = play(tmp_path, text, board=board)
    assert run.sent[:4] == [
        (1, 1, b"\7"),
        (1.0001, 1, b"\0"),
        (1.0002, 1, b"e"),
        (1.0003, 1, b"\1"),
    ]
    assert [data for *_, data in run.sent[4:]] == [b"\xff\0"]
    assert run.entered("b") == [1.0003]


def test_modules_byte_is_an_event(tmp_path):
    text = """
    states:
      a: {on: {motors.2: b}}
      b: {record: {others: count(motors.15)}, after: {0.1 s: end}}
    """
    simulation = scripted(task_of(text))
    simulation.link.at(1.5, lambda: simulation.world.device.receive_module(1, b"\x0f\x0f\x02"))
    run = Watched(simulation, tmp_path / "session")
    assert list(run.events.event) == ["motors.15", "motors.15", "motors.2"]
    assert list(run.trials.others) == [2]


def test_event_functions_time_and_count_within_the_trial(tmp_path):
    text = """
    trial: {side: right}
    states:
      a: {after: {1 s: b}}
      b: {on: {side.in: c}}
      c: {record: {so_far: count(left.in)}, after: {0.5 s: end}}
    measure:
      early: first(left.in, center.in)
      late: last(left.in)
      in_b: count(left.in, side.in, during=b)
      never: first(center.in) - early
      entry: first(c.entered)
    """
    pokes = [(0.5, "left"), (1.2, "left"), (1.5, "right"), (1.7, "left"), (3.5, "right")]
    trials = play(tmp_path, text, pokes, until=4.5).trials
    columns = ["so_far", "early_s", "late_s", "in_b", "never_s", "entry_s"]
    assert trials[columns].fillna(-1).values.tolist() == [
        [2, 0.5, 1.7, 2, -1, 1.5],
        [0, -1, -1, 1, -1, 1.4998],
    ]


CHOICES = """
    states:
      wait: {on: {left.in: a, right.in: b}}
      a: {record: {choice: left}, then: end}
      b: {record: {choice: right}, then: end}
"""
POKES = [(n / 2, side) for n, side in enumerate(["left", "left", "right", "right", "left"], 1)]


def test_previous_is_the_trial_before_even_once_this_one_is_decided(tmp_path):
    measure = "    measure:\n      switched: choice != previous(choice, choice)"
    assert list(play(tmp_path, CHOICES + measure, POKES).trials.switched) == [0, 0, 1, 0, 1]


def test_session_ends_after_the_trial_in_which_its_condition_holds(tmp_path):
    run = play(tmp_path, CHOICES + "    stop: {when: streak(choice == right) == 2}", POKES)
    assert (len(run.trials), run.info["end_reason"]) == (4, "trials")


def test_value_can_name_the_next_state(tmp_path):
    text = """
    trial: {kind: "shuffled([bright, dark, end])"}
    first_state: pick
    states:
      bright: {light: left, after: {1 s: end}}
      dark: {after: {1 s: end}}
      pick: {after: {0.1 s: kind}}
    stop: {trials: 6}
    """
    run = play(tmp_path, text, until=9)
    following = run.states.groupby("trial").state.nth(1).replace("handover", "end")
    assert list(following) == list(run.trials.kind) and run.trials.kind.nunique() == 3


def test_water_by_time_opens_the_valve_that_long_and_only_if_due(tmp_path):
    text = """
    states:
      wait: {on: {left.in: pay}}
      pay: {water: {port: right, time: 43 ms, if: trial != 2}, then: end}
    """
    run = play(tmp_path, text, [(0.5, "left"), (1, "left"), (2, "left")])
    assert run.pin("Valve3") == [(0.5, 1), (0.543, 0), (2, 1), (2.043, 0)]


@pytest.mark.parametrize(
    ("line", "trials"),
    [
        ("trial: {x: 1 / (3 - trial)}", 2),
        ("measure: {x: 1 / (3 - trial)}", 3),
        ("stop: {when: 1 / (3 - trial) < 0}", 3),
    ],
)
def test_division_by_zero_ends_the_session_safely_and_names_the_line(line, trials, tmp_path):
    text = f"""
    {line}
    always: {{output: [tone]}}
    states:
      wait: {{light: left, on: {{left.in: pay}}}}
      pay: {{water: {{port: left, volume: 5 uL}}, then: end}}
    """
    run = play(tmp_path, text, [(n / 2, "left") for n in range(1, 6)])
    assert run.info["end_reason"] == "fault"
    assert run.info["end_message"] == "test.yaml:1: division by zero, in trial 3"
    assert len(run.trials) == trials
    assert run.delivered_ul["left"] == pytest.approx(5 * trials, rel=0.01)
    assert [run.pin(channel)[-1][1] for channel in ("BNC1", "PWM1", "Valve1")] == [0, 0, 0]


def test_sync_pulses_need_no_word_in_the_protocol(tmp_path):
    box = BOX.replace(", laser: BNC2", "") + "sync: BNC2\n"
    run = play(tmp_path, CHOICES, until=6, box=box)
    assert len(run.ons("BNC2")) >= 4 and run.ons("BNC2") == run.times("sync.start")
