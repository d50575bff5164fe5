"""The same faults in a box with an analog module, Flex I/O, a sound card and two programs.

The grade sets the force that is needed and the values that are told. The animal presses in steps,
so the time for which the cue is lit says which threshold was in force.
"""

import struct

import numpy as np

import rig
from tests.device_campaigns import GRADES, TRIALS, Story

STEP_S = 0.03
STEP_V = 0.5
BREATH_V = (1.0, 2.5, 3.5)  # at rest, and then a step apart
PROTOCOL = f"""
format: 1
trial:
  grade: choice({list(range(1, GRADES + 1))})
  hard: 0.25 V + grade * {STEP_V} V
sounds:
  cue: {{tone: grade * 1 kHz, duration: 0.3 s, level: 20 %}}
states:
  rest: {{after: {{0.6 s: show}}}}
  show:
    light: {{center: grade * 10 %}}
    play: cue
    output: odour
    tell: {{screen: {{grade: grade}}, stage: {{grade: grade}}}}
    on: {{force.above(hard): pumping}}
    after: {{0.8 s: missed}}
  pumping: {{record: {{hit: true}}, water: {{port: tray, volume: 3 uL}}, then: sniff}}
  sniff: {{light: tray, on: {{breath.above(3 V): drinking}}, after: {{0.5 s: drinking}}}}
  drinking: {{after: {{0.3 s: end}}}}
  missed: {{record: {{hit: false}}, then: end}}
stop: {{trials: {TRIALS}}}
"""
BOX = """
format: 1
board: r2plus-v23
ports: {{tray: 1, center: 2}}
outputs: {{odour: {{valve: odours 3, longest: 1 s}}}}
pumps: {{tray: {{run: BNC1, flow: 30 uL/s}}}}
speaker: {{sound_card: {{}}}}
programs:
  screen: {{osc: 7110}}
  stage: {{serial_number: "A1", wake_up: 0.1 s}}
devices:
  flex: {{flex: {{inputs: {{breath: {flex_channel}}}}}}}
  adc: {{analog_input: {{module: 2, hardware: {hardware}, rate: {rate}, inputs: {{force: 3}}}}}}
  odours: {{valve_driver: {{module: 3}}}}
"""
_LATEST_S = 0.05  # that a program may be told after its state began


class SensingStory(Story):
    protocol = PROTOCOL

    def __init__(self, seed, folder):
        super().__init__(seed, folder)
        self._shown_at = self._sniff_at = None
        self._strikes = []
        self._listen("screen", lambda data: struct.unpack(">f", data[-4:])[0])
        self._listen("stage", lambda data: int(data.removeprefix(b"grade=") or 0))

    def _draw_box(self):
        return BOX.format(
            flex_channel=self.draw.randint(1, 4),
            hardware=self.draw.choice([1, 2]),
            rate=self.draw.choice(["500 Hz", "1 kHz", "2 kHz"]),
        )

    def _animal(self, senses):
        while True:
            senses.set_volts("force", 0)
            senses.set_volts("breath", BREATH_V[0])
            while not senses.lit:
                yield 10, True
            lit, grade = set(senses.lit), self._grade
            steps = [("breath", volts) for volts in BREATH_V[1:]]
            if "center" in lit:
                steps = [("force", STEP_V * (step + 1)) for step in range(1, GRADES + 1)]
            for number, (channel, volts) in enumerate(steps):
                yield STEP_S, False
                if senses.lit != lit:
                    break
                if (number, channel) == (0, "force"):
                    self._judge_sound(grade, senses.hearing)
                senses.set_volts(channel, volts)
            while senses.lit == lit:
                yield 10, True

    def _is_unseen(self):
        return any(begin <= self.link.now() <= end for begin, end in self._blind)

    def _judge_sound(self, grade, hearing):
        if not hearing and self._is_unseen():
            self.counts["unseen trials with no sound, since the computer plays it"] += 1
        elif not hearing and self._was_just_struck("speaker"):
            self.counts["trials that met a failing sound card"] += 1
        else:
            super()._judge_sound(grade, hearing)

    def strike(self, fault, name, seconds):
        self._strikes.append((self.link.now(), fault, name, seconds))
        super().strike(fault, name, seconds)

    def _was_just_struck(self, name):
        """A cut waits for the next write, and a slow link holds back all that it is sent."""
        now = self.link.now()
        return any(
            which == name and (fault == "cut" or now - when <= seconds + 0.6)
            for when, fault, which, seconds in self._strikes
        )

    def _listen(self, name, read):
        bay = self.world.devices[name]
        send = bay._send

        def heard(data, at_once):
            send(data, at_once)
            if at_once:  # the cable was pulled in the middle of it
                return
            self.counts["messages judged"] += 1
            late_s = self.link.now() - self._shown_at
            if read(data) != self._grade or late_s > _LATEST_S:
                self.problems.append(f"grade {self._grade}: {name} got {data} after {late_s:.3f} s")

        bay._send = heard

    def _on_change(self, cycle, channel, value):
        now = cycle / self.world.cycles_per_s
        super()._on_change(cycle, channel, value)
        if channel == "PWM2" and value:
            self._shown_at = now
        elif channel == "PWM2" and now - self._shown_at > 0.79:
            self._unless_just_reset("adc", "a full press met no threshold")
        elif channel == "BNC1" and value:  # the pump proves a hit
            steps = round((now - self._shown_at) / STEP_S)
            self.counts["thresholds judged"] += 1
            if steps != self._grade:
                self._unless_just_reset("adc", f"grade {self._grade} took {steps} steps")
        elif channel == "PWM1" and value:
            self._sniff_at = now
        elif channel == "PWM1" and now - self._sniff_at > 2 * STEP_S + 0.01:
            self.problems.append(f"a breath met no threshold, at {now:.3f} s")

    def judge_files(self):
        """Every sample is a voltage that there was, and each crossing is at its event."""
        session = rig.load(self.folder)
        events = session.events
        forces_v = [0, *(STEP_V * (step + 1) for step in range(1, GRADES + 1))]
        for device, channel, levels_v in (("flex", "breath", BREATH_V), ("adc", "force", forces_v)):
            table = session.streams[device]
            times_s, volts = table.time_s.to_numpy(), table[f"{channel}_v"].to_numpy()
            strange = np.abs(np.unique(volts)[:, None] - [0, *levels_v]).min(axis=1) > 0.01
            if strange.any() or (np.diff(times_s) <= 0).any():
                self.problems.append(f"the stream of {device} has a wrong sample or time")
            rises_s = times_s[1:][np.diff(volts) > 0.3]
            for time_s in events.time_s[events.event.str.startswith(channel)]:
                around = times_s.searchsorted([time_s - 0.01, time_s, time_s + 0.01])
                if np.diff(around).min() >= 4:  # unless the stream broke off just there
                    self.counts["crossings found in a stream"] += 1
                    if np.abs(rises_s - time_s).min(initial=1) > 0.0035:
                        self.problems.append(f"{device} has no rise at its event at {time_s} s")
