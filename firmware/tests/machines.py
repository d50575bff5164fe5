"""State machines for the tests: random ones, and ones shaped like real tasks."""

from rig.boards.arduino.mega import HARDWARE
from rig.boards.machine import BACK, EXIT, Condition, Counter, Machine, State, Timer

DIGITAL = range(HARDWARE.serial_channels, len(HARDWARE.inputs))
LATCH = HARDWARE.input_names.index("Wire1")
RELEASE = bytes([ord("V"), LATCH, HARDWARE.pin_level(LATCH, 1)])
_LATCHED = Condition("Wire1", HARDWARE.pin_level(LATCH, 1))


def random_machine(rng):
    """Uses every feature, with times short enough that things often coincide."""
    names = [f"s{n}" for n in range(rng.choice([1, 2, 4, 8, 20, 64]))]
    timers, counters, conditions = (rng.choice([0, 1, 2, 4, 8]) for _ in range(3))
    events = [
        *(f"{stem}{n}" for stem in ("Serial1_", "SoftCode") for n in (1, 2, 15)),
        *HARDWARE.event_names[HARDWARE.serial_events : HARDWARE.first_timer_start],
        *(f"GlobalTimer{n + 1}_{edge}" for n in range(timers) for edge in ("Start", "End")),
        *(f"GlobalCounter{n + 1}_End" for n in range(counters)),
        *(f"Condition{n + 1}" for n in range(conditions)),
    ]

    def time():
        return rng.choice([0, 1, 2, rng.randrange(40), rng.randrange(400)])

    def some_timers(chance):
        return [n + 1 for n in range(timers) if rng.random() < chance]

    def state(name):
        handled = rng.sample(events, rng.randrange(4 if len(names) > 20 else 12))
        return State(
            name,
            time(),
            {
                event: rng.choice([EXIT, BACK]) if rng.random() < 0.1 else rng.choice(names)
                for event in handled + ["Tup"] * (rng.random() < 0.7)
            },
            {
                output: rng.choice([1, 2, 255, rng.randrange(256)])
                for output in rng.sample(HARDWARE.output_names, rng.randrange(5))
            },
            some_timers(0.25),
            some_timers(0.1),
            rng.randrange(counters + 1) * (rng.random() < 0.2),
        )

    def timer():
        return Timer(
            rng.choice([time(), time(), time(), 2**32 - 1]),
            rng.choice([0, time()]),
            rng.choice([None, *HARDWARE.output_names]),
            rng.choice([0, 1, 2, 254, 255]),
            rng.choice([0, 1, 2, 254, 255]),
            rng.choice([0, 0, 1, 2, 3]),
            time(),
            rng.random() < 0.7,
            some_timers(0.15),
        )

    watchable = HARDWARE.condition_inputs[DIGITAL.start : DIGITAL.stop + timers]
    return Machine(
        [state(name) for name in names],
        [timer() for _ in range(timers)],
        [Counter(rng.choice([None, *events]), rng.randrange(5)) for _ in range(counters)],
        [Condition(rng.choice(watchable), rng.randrange(2)) for _ in range(conditions)],
    )


def opening(cycles, valve="Valve1"):
    return Machine([State("open", cycles, {"Tup": EXIT}, {valve: 1})])


def handed_over(states, **rest):
    """A machine whose state "done" waits for the latch, as its last condition."""
    conditions = [*rest.pop("conditions", []), _LATCHED]
    done = State("done", transitions={f"Condition{len(conditions)}": EXIT})
    return Machine([*states, done], conditions=conditions, **rest)


def demanding_task():
    """30 states, a 20 Hz train among 4 timers, 2 counters, 6 conditions and module messages."""
    states = [
        State("begin", 10, {"Tup": "s0"}, {"Serial1": 1, "PWM2": 255}, trigger_timers=[1, 2]),
        *(
            State(
                f"s{n}",
                30 + n,
                {
                    f"Port{n % 4 + 1}In": f"s{(n + 1) % 27}",
                    f"Port{(n + 1) % 4 + 1}Out": f"s{(n + 2) % 27}",
                    "BNC1High": "reward",
                    "SoftCode14": "reward",
                    "GlobalTimer4_End": "done",
                    "GlobalCounter1_End": "done",
                    f"Condition{n % 5 + 1}": f"s{n + 1}" if n % 3 == 0 else f"s{n}",
                    "Tup": f"s{n + 1}" if n < 26 else "reward",
                },
                {f"PWM{n % 4 + 1}": 40 + n, "Serial1": n % 5 == 0},
                trigger_timers=[3] * (n % 7 == 2) + [4] * (n == 1),
                reset_counter=2 * (n % 7 == 4),
            )
            for n in range(27)
        ),
        State("reward", 300, {"Tup": "done"}, {"Valve1": 1}, cancel_timers=[1]),
    ]
    return handed_over(
        states,
        timers=[
            Timer(50, channel="BNC1", loop=1, loop_interval=450),
            Timer(100, channel="BNC2"),
            Timer(200, delay=20, channel="PWM4", on_value=100),
            Timer(900),
        ],
        counters=[Counter("Port1In", 6), Counter("Port2In", 3)],
        conditions=[Condition(f"Port{n % 4 + 1}", 1) for n in range(5)],
    )


def largest():
    """64 states, 255 transitions and all the timers, counters and conditions: 1.9 kB."""
    handled = ["Port1In", "Port2In", "GlobalCounter8_End", "Condition8"]
    return Machine(
        [
            State(
                f"s{n}",
                5,
                dict.fromkeys(handled[: 4 if n else 3], EXIT)
                | {"Tup": f"s{n + 1}" if n < 63 else EXIT},
                {"PWM1": n + 1, "BNC1": n % 2, "PWM2": 255},
            )
            for n in range(64)
        ],
        [Timer(5)] * 8,
        [Counter("Port4In", 9)] * 8,
        [Condition("Port3", 1)] * 8,
    )
