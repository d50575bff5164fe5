"""Running a twin on the stimuli of a module recording (docs/module-protocol.md §9)."""

import numpy as np

from rig.sim import Device, Output, ToHost
from rig.sim.modules.catalogue import twin_named
from rig.sim.modules.hifi import HiFiTwin
from rig.sim.modules.wave_player import WavePlayerTwin


def replay(scenario):
    """What a twin does with a recording's `profile`, `stimuli`, `until` and `card_us`."""
    if scenario["profile"].startswith("r2plus"):
        return _replay_flex(scenario)
    twin = twin_named(scenario["profile"], scenario.get("card_us", 0))
    twin.stepwise = True
    until = scenario["until"]
    first_outputs = dict(twin.outputs)
    changes, audio, codes = [], [], []
    twin.on_output.append(lambda *change: changes.append(change))
    if isinstance(twin, HiFiTwin):
        twin.on_audio = lambda first, frames: audio.extend(_audio_runs(first, frames))
    if isinstance(twin, WavePlayerTwin):
        twin.on_dac.append(lambda *change: codes.append(change))

    run(twin, scenario["stimuli"], until)

    result = {
        "to_host": by_time(twin.to_host, until),
        "to_line": by_time(twin.to_line, until),
        "outputs": _lasting(changes, lambda name: first_outputs.get(name, 0), until),
    }
    if to_aux := by_time(twin.to_aux, until):
        result["to_aux"] = to_aux
    if isinstance(twin, HiFiTwin):
        result["audio"] = audio
    if isinstance(twin, WavePlayerTwin):
        result["dac"] = _dac_runs(_lasting(codes, lambda channel: 32768, until))
    return result


def run(twin, stimuli, until):
    """Give a twin its stimuli, and run it through `until`."""
    for time_us, kind, *rest in _one_by_one(stimuli):
        if time_us > until:
            break
        twin.run_to(time_us)
        match kind, rest:
            case "usb", [data]:
                twin.from_host(bytes.fromhex(data))
            case "line", [data]:
                twin.from_line(bytes.fromhex(data))
            case "ramp", [count, first, step]:
                twin.from_host((first + np.arange(count) * step).astype("<u2").tobytes())
            case "edge", [direction]:
                twin.edge(direction)
            case "beam", [port, level]:
                twin.set_beam(port, level)
            case "analog", [channel, code]:
                twin.set_code(channel, code)
            case "skip_us", [microseconds]:
                twin.skip_us(microseconds)
            case _:
                raise ValueError(f"unknown stimulus {kind}")
    twin.run_to(until + 1)


def by_time(sent, until):
    """All the bytes of each µs together."""
    joined = {}
    for time_us, data in sent:
        if int(time_us) <= until:
            joined[int(time_us)] = joined.get(int(time_us), "") + data.hex()
    return [[time_us, data] for time_us, data in joined.items()]


def _one_by_one(stimuli):
    single = []
    for time_us, kind, *rest in stimuli:
        if kind == "turn":
            edges, interval_us = rest
            direction = 1 if edges > 0 else -1
            single += [[time_us + n * interval_us, "edge", direction] for n in range(abs(edges))]
        else:
            single.append([time_us, kind, *rest])
    return sorted(single, key=lambda stimulus: stimulus[0])


def _lasting(changes, first_value, until):
    """The changes that still stand at the end of their µs."""
    last = {(int(time_us), name): value for time_us, name, value in changes}
    values, lasting = {}, []
    for (time_us, name), value in sorted(last.items()):
        if time_us <= until and value != values.get(name, first_value(name)):
            values[name] = value
            lasting.append([time_us, name, value])
    return lasting


def _audio_runs(first, frames):
    steps = np.diff(frames, axis=0)  # these wrap, as the runs' do
    bends = np.flatnonzero((steps[1:] != steps[:-1]).any(axis=1)) + 1
    start = 0
    while start < len(frames):
        after = bends.searchsorted(start, side="right")
        end = int(bends[after]) + 1 if after < len(bends) else len(frames)
        step = steps[start].tolist() if end - start > 1 else [0, 0]
        if any(step) or frames[start].any():
            yield [first + start, end - start, *frames[start].tolist(), *step]
        start = end


def _dac_runs(changes):
    runs = []
    for time_us, channel, code in sorted(changes, key=lambda change: change[1]):
        if runs and runs[-1][0] == channel:
            _, start_us, count, interval_us, first, step = latest = runs[-1]
            if count == 1:
                latest[2:] = [2, time_us - start_us, first, (code - first + 32768) % 65536 - 32768]
                continue
            if (
                time_us == start_us + count * interval_us
                and (first + count * step - code) % 65536 == 0
            ):
                latest[2] += 1
                continue
        runs.append([channel, time_us, 1, 0, code, 0])
    return runs


def _replay_flex(scenario):
    device = Device(scenario["profile"])
    result = {"to_host": [], "to_analog": [], "outputs": []}
    stimuli = {}
    for cycle, *stimulus in scenario["stimuli"]:
        stimuli.setdefault(max(cycle, 1), []).append(stimulus)
    for cycle in range(1, scenario["until"] + 1):
        for kind, *rest in stimuli.get(cycle, ()):
            match kind, rest:
                case "host", [data]:
                    device.receive(bytes.fromhex(data))
                case "flex", [channel, value]:
                    device.set_flex(channel, value)
                case "input", [index, level]:
                    device.set_input(index, level)
                case "module", [module, data]:
                    device.receive_module(module, bytes.fromhex(data))
                case "skip_us", [microseconds]:
                    device.skip_us(microseconds)
                case _:
                    raise ValueError(f"unknown stimulus {kind}")
        for item in device.run_until(cycle):
            if type(item) is ToHost:
                result["to_host"].append([cycle, item.data.hex()])
            elif type(item) is Output:
                result["outputs"].append(list(item))
            else:
                result.setdefault("to_modules", []).append([cycle, item.module, item.data.hex()])
        if data := device.take_analog():
            result["to_analog"].append([cycle, data.hex()])
    return result
