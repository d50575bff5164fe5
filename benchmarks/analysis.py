"""Speed of the analyses beside the Allen Institute's package, and the long reference checks.

    python -m benchmarks.analysis --peer-python PYTHON --peer-results FILE

PYTHON is an interpreter with `aind-dynamic-foraging-models[rl]==0.22.0`. The peer's one fit takes
minutes, so its data and timings are kept in FILE and reused. Times are CPU time on one core,
except for whole commands.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

ROOT = Path(__file__).parents[1]
PEER = "aind-dynamic-foraging-models"
MOUSE = {
    "learn_rate": 0.75,
    "softmax_inverse_temperature": 1.6,
    "fast_choice_trace_weight": -2.22,
    "slow_choice_trace_weight": 3.31,
    "fast_choice_trace_step_size": 0.71,
    "slow_choice_trace_step_size": 0.24,
}


def measure_peer():
    """Runs in the peer's interpreter: its DT forager on its baited task, then its default fit."""
    from importlib.metadata import version

    from aind_behavior_gym.dynamic_foraging.task import CoupledBlockTask
    from aind_dynamic_foraging_models.generative_model.forager_published_bandits import (
        ForagerLopezDoubleTrace,
    )

    seconds = []
    for seed in range(5):
        forager = ForagerLopezDoubleTrace(params=MOUSE, seed=seed)
        task = CoupledBlockTask(reward_baiting=True, num_trials=1000, seed=seed)
        began = time.process_time()
        forager.perform(task)
        seconds.append(time.process_time() - began)
    choices, rewards = forager.get_choice_history(), forager.get_reward_history()
    fitter = ForagerLopezDoubleTrace(seed=0)
    began = time.process_time()
    fitter.fit(choices, rewards)
    return {
        "version": version(PEER),
        "trials_per_s": 1000 / min(seconds),
        "fit_s": time.process_time() - began,
        "log_likelihood": float(fitter.fitting_result.log_likelihood),
        "choice": [int(choice) for choice in choices],
        "rewarded": [int(reward) for reward in rewards],
    }


def peer_results(python, saved):
    if saved and saved.exists():
        return json.loads(saved.read_text(encoding="utf-8"))
    code = "import json, benchmarks.analysis as b; print(json.dumps(b.measure_peer()))"
    done = subprocess.run([python, "-c", code], cwd=ROOT, stdout=subprocess.PIPE, text=True)
    if done.returncode:
        sys.exit(f"{python} could not run {PEER}; name one that can with --peer-python")
    text = done.stdout.splitlines()[-1]
    if saved:
        saved.write_text(text, encoding="utf-8")
    return json.loads(text)


def cpu_s(call, repeats=5):
    """The median, after a call that loads the compiled code."""
    call()
    return sorted(timeit.repeat(call, timer=time.process_time, number=1, repeat=repeats))[
        repeats // 2
    ]


def command_s(*arguments):
    began = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "rig", *map(str, arguments)], check=True, capture_output=True
    )
    return time.perf_counter() - began


def beside_peer(options):
    import pandas as pd

    from rig import analysis

    peer = peer_results(options.peer_python, options.peer_results)
    print(
        f"{PEER} {peer['version']}: {peer['trials_per_s']:,.0f} trials/s, fit {peer['fit_s']:.0f} s"
    )
    # The peer's default schedule: its four pairs either way round, in blocks of 40 to 80.
    pairs = [(0.225, 0.225), (0.1125, 0.3375), (0.0643, 0.3857), (0.05, 0.4)]
    task = analysis.Task(pairs + [pair[::-1] for pair in pairs], (40, 80), 17)
    trials = len(analysis.simulate(task=task, sessions=1000))
    rate = trials / cpu_s(lambda: analysis.simulate(task=task, sessions=1000))
    times = rate / peer["trials_per_s"]
    yield "DT simulation", f"{rate:,.0f} trials/s, {times:,.0f}×", "1,000×", times >= 1000
    table = pd.DataFrame({name: peer[name] for name in ("choice", "rewarded")})
    seconds, height = cpu_s(lambda: analysis.fit(table)), analysis.fit(table).log_likelihood
    times = peer["fit_s"] / seconds
    yield (
        "DT fit, the peer's data",
        f"{seconds * 1e3:.0f} ms, {times:,.0f}×",
        "2,000×",
        times >= 2000,
    )
    theirs = peer["log_likelihood"]
    yield "its log-likelihood", f"{height:.5f}", f"{theirs:.5f}", height >= theirs - 1e-5


def scaling(options):
    from rig import analysis

    first = {}
    for trials in (10_000, 100_000, 1_000_000):
        task = analysis.Task.flipping(0.1, 0.4, trials=trials)
        data = analysis.simulate(task=task)
        for name, call in (
            ("simulate", lambda task=task: analysis.simulate(task=task)),
            ("fit", lambda data=data: analysis.fit(data)),
            ("regress", lambda data=data: analysis.regress(data)),
        ):
            seconds = cpu_s(call, 5 if name == "simulate" or trials <= 10_000 else 1)
            growth = seconds / trials / first.setdefault(name, seconds / trials)
            figure = f"{seconds:.4f} s, {growth:.2f}× per trial"
            yield f"{name}, {trials:,} trials", figure, "under 2×", growth < 2


def commands(options):
    with tempfile.TemporaryDirectory() as folder:
        session = Path(folder, "session")
        task = ["--mouse", "tireless", "--trials", 1000, "--seed", 0, "--lab", folder]
        command_s("simulate", "vi", *task, "--out", session)
        command_s("fit", session)
        seconds = min(command_s("fit", session) for _ in range(3))
        yield "second `rig fit`", f"{seconds:.2f} s", "2 s", seconds < 2
        seconds = command_s("reproduce", "--jobs", 2, "--out", Path(folder, "paper.html"))
        yield "`rig reproduce`", f"{seconds:.0f} s", "300 s", seconds < 300


def references(options):
    """The simulated reference values that take too long for the tests. z is in standard errors."""
    import numpy as np

    from rig import analysis
    from rig.analysis.paper.optimal import inferred
    from tests.analysis.reference import REFERENCE, ours

    def within(name, z):
        worst = float(np.abs(z).max())
        return name, f"largest |z| {worst:.1f} of {np.size(z)}", "4", worst < 4

    def z_of(values, reference):
        error = np.hypot(np.std(values) / len(values) ** 0.5, reference["se"])
        return (np.mean(values) - reference["mean"]) / max(error, 1e-5)

    policies = REFERENCE["mouse_task"]["policies"]
    for name, reference in policies.items():
        if name.startswith("ib"):
            schedule = analysis.MOUSE_TASK.draw(100)
            run = schedule.play("ib", {"beta": float(name.removeprefix("ib_beta"))})
            rates = schedule.totals(run.chance) / np.diff(schedule.starts)
            yield within(f"mouse task, {name}", z_of(rates, reference["reward_per_trial"]))
            continue
        data = analysis.simulate(name, sessions=2000)
        table = analysis.summarise(data)
        columns = ["reward_rate", "switch_rate", "switch_after_reward", "switch_after_none"]
        found = [table[column] for column in columns]
        leads = [(one.trials["p_right"] - one.trials["p_left"], one) for one in data.sessions]
        found.append(
            [
                np.mean((one.trials["choice"] == (lead > 0))[lead != 0])
                for lead, one in leads
                if lead.any()
            ]
        )
        if name.startswith("dt"):
            found.append(
                [analysis.log_likelihood(one, name) / len(one) for one in data.by_session()]
            )
        z = [z_of(values, one) for values, one in zip(found, reference.values(), strict=False)]
        yield within(f"mouse task, {name}", z)

    for pair, reference in REFERENCE["ib_recovery"].items():
        beliefs = np.array([inferred((json.loads(f"[{pair[1:-1]}]"), seed)) for seed in range(30)])
        yield within(
            f"ib infers {pair}", (beliefs.mean(0) - reference) / (beliefs.std(0) / 15**0.5)
        )

    outside = {"phi": -2.22 / 1.6, "theta": 3.31 / 1.6}
    for name, reference in REFERENCE["history_regression"].items():
        model = ("dt", outside) if "outside" in name else (name, None)
        data, z = analysis.simulate(*model, sessions=500), []
        for lags in (10, 30):
            found, expected = analysis.regress(data, lags), reference[f"fit_{lags}_lags"]
            for regressor, weights in found.weights.items():
                errors = found.standard_errors[regressor][:10] * 2**0.5
                z += list((weights[:10] - expected[regressor]) / errors)
        score = analysis.auc(analysis.p_right(data, *model), data.choice)
        per_trial = np.exp(analysis.log_likelihood(data, *model) / len(data))
        z += [
            (score - reference["auc"]) / 0.0015,
            (per_trial - reference["likelihood_per_trial"]) / 0.001,
        ]
        yield within(f"history weights, {name}", z)

    for key, reference in REFERENCE["recovery"].items():
        species, trials = key.split("_")
        repeats = reference["repeats"]
        found = analysis.recover(f"dt_{species}", trials=int(trials), repeats=repeats)
        yield f"recovery, {key}", f"least gain {found.gain.min():.2f}", "0", found.gain.min() >= 0
        # Where two traces trade off, phi and theta stop wherever an optimiser gives up.
        stable = ours(reference).keys() & set(found.fitted) - {"phi", "theta"}
        levels = np.array([0.05, 0.5, 0.95])
        z = [
            (
                np.mean(
                    found.fitted[name].to_numpy()[:, None] < ours(reference)[name]["p5_p50_p95"], 0
                )
                - levels
            )
            / np.sqrt(2 * levels * (1 - levels) / repeats)
            for name in stable
        ]
        yield within(f"recovery, {key}, percentiles", z)

    gaps = []
    for seed in range(12):
        data = analysis.simulate(task=analysis.Task.flipping(0.1, 0.4), seed=seed)
        searched = analysis.fit(data, method="random-search", seed=seed)
        gaps.append(analysis.fit(data).log_likelihood - searched.log_likelihood)
    reference = REFERENCE["random_search_log_likelihood_gap"]["normal_redraw"]
    target = f"about {reference['median_gap']} (at most {reference['max_gap']})"
    median = np.median(gaps)
    yield "random search's shortfall", f"{median:.2f}", target, 0 < median < reference["max_gap"]


def main():
    parts = {part.__name__: part for part in (beside_peer, scaling, commands, references)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peer-python", default=sys.executable)
    parser.add_argument("--peer-results", type=Path)
    parser.add_argument("--only", choices=parts, action="append")
    options = parser.parse_args()
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    missed = False
    for part in options.only or parts:
        for name, figure, target, met in parts[part](options):
            print(
                f"{name:46} {figure:32} target {target:14} {'ok' if met else 'MISSED'}", flush=True
            )
            missed |= not met
    sys.exit(int(missed))


if __name__ == "__main__":
    main()
