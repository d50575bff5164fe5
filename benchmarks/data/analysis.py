"""Speed of the analyses beside the Allen Institute's package, and the long reference checks.

The peer is no dependency of Rig. Install it for this benchmark only, in an environment of its own:

    python -m venv PEER
    PEER/bin/pip install "aind-dynamic-foraging-models[rl]==0.22.0"
    python -m benchmarks analysis --peer-python PEER/bin/python

The peer's one fit takes minutes; `--only agents` leaves it out.
Times are CPU time on one core, except for whole commands. All the data are simulated.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.figures import Figures
from benchmarks.timing import command_cost, command_s, seconds

ROOT = Path(__file__).parents[2]
PEER = "aind-dynamic-foraging-models"
MOUSE = {
    "learn_rate": 0.75,
    "softmax_inverse_temperature": 1.6,
    "fast_choice_trace_weight": -2.22,
    "slow_choice_trace_weight": 3.31,
    "fast_choice_trace_step_size": 0.71,
    "slow_choice_trace_step_size": 0.24,
}


def measure_peer(with_fit):
    """Runs in the peer's interpreter: its DT forager on its baited task, then its default fit."""
    from importlib.metadata import version

    from aind_behavior_gym.dynamic_foraging.task import CoupledBlockTask
    from aind_dynamic_foraging_models.generative_model.forager_published_bandits import (
        ForagerLopezDoubleTrace,
    )

    times_s = []
    for seed in range(5):
        forager = ForagerLopezDoubleTrace(params=MOUSE, seed=seed)
        task = CoupledBlockTask(reward_baiting=True, num_trials=1000, seed=seed)
        times_s.append(seconds(forager.perform, task))
    found = {"version": version(PEER), "trials_per_s": 1000 / min(times_s)}
    if not with_fit:
        return found
    choices, rewards = forager.get_choice_history(), forager.get_reward_history()
    fitter = ForagerLopezDoubleTrace(seed=0)
    fit_s = seconds(fitter.fit, choices, rewards)
    return found | {
        "fit_s": fit_s,
        "log_likelihood": float(fitter.fitting_result.log_likelihood),
        "choice": [int(choice) for choice in choices],
        "rewarded": [int(reward) for reward in rewards],
    }


def peer_results(figures, python, with_fit):
    code = f"import json, {__spec__.name} as b; print(json.dumps(b.measure_peer({with_fit})))"
    done = subprocess.run([python, "-c", code], cwd=ROOT, stdout=subprocess.PIPE, text=True)
    if done.returncode:
        print(f"{python} could not run {PEER}; name one that can with --peer-python")
        figures.show("peers measured", 0, at_least=1)
        return None
    return json.loads(done.stdout.splitlines()[-1])


def agents(figures, options):
    """The whole command by the clock, with the Oracle that it also plays, beside the peer."""
    peer = peer_results(figures, options.peer_python, with_fit=False)
    words = ["agents", "--model", "dt", "--jobs", 2, "--json", "--sessions"]
    command_cost(*words, 1)  # compiles
    cost = command_cost(*words, 200_000)
    trials = json.loads(cost.output)["dt"]["trials"]
    figures.show("rig agents --model dt --sessions 200000, on two cores", cost.clock_s, "s")
    figures.show("  its CPU time", cost.cpu_s, "s")
    figures.show("  the operating system's share", 100 * cost.system_s / cost.cpu_s, "%")
    figures.show("  its rate", trials / cost.clock_s, "trials/s")
    if peer:
        peer_s = trials / peer["trials_per_s"]
        figures.show(f"  {PEER} {peer['version']}", peer["trials_per_s"], "trials/s")
        figures.show("  faster by, in CPU time", peer_s / cost.cpu_s, "times")
        figures.show("  faster by, on two cores", peer_s / cost.clock_s, "times", at_least=1200)


def beside_peer(figures, options):
    import pandas as pd

    from rig import analysis

    if not (peer := peer_results(figures, options.peer_python, with_fit=True)):
        return
    # The peer's default schedule: its four pairs either way round, in blocks of 40 to 80.
    pairs = [(0.225, 0.225), (0.1125, 0.3375), (0.0643, 0.3857), (0.05, 0.4)]
    task = analysis.ForagingTask(pairs + [pair[::-1] for pair in pairs], (40, 80), 17)
    trials = len(analysis.simulate(task=task, sessions=1000))
    rate = trials / seconds(lambda: analysis.simulate(task=task, sessions=1000), repeats=5)
    figures.show("DT simulation", rate, "trials/s")
    figures.show(f"  {PEER} {peer['version']}", peer["trials_per_s"], "trials/s")
    figures.show("  faster by", rate / peer["trials_per_s"], "times", at_least=1000)
    table = pd.DataFrame({name: peer[name] for name in ("choice", "rewarded")})
    height, fit_s = analysis.fit(table).log_likelihood, seconds(analysis.fit, table, repeats=5)
    figures.show("DT fit of the peer's 1,000 trials", fit_s, "s")
    figures.show("  the peer", peer["fit_s"], "s")
    figures.show("  faster by", peer["fit_s"] / fit_s, "times", at_least=2000)
    figures.show("  log-likelihood", height)
    figures.show("  above the peer's by", height - peer["log_likelihood"], at_least=-1e-5)


def scaling(figures, _options):
    from rig import analysis

    first = {}
    for trials in (10_000, 100_000, 1_000_000):
        task = analysis.ForagingTask.flipping(0.1, 0.4, trials=trials)
        data = analysis.simulate(task=task)
        for name, call in (
            ("simulate", lambda task=task: analysis.simulate(task=task)),
            ("fit", lambda data=data: analysis.fit(data)),
            ("regress", lambda data=data: analysis.regress(data)),
        ):
            took_s = seconds(call, repeats=5 if name == "simulate" or trials <= 10_000 else 2)
            figures.show(f"{name}, {trials:,} trials", took_s, "s")
            if name in first:
                growth = took_s / trials / first[name]
                figures.show("  per trial, against 10,000", growth, "times", at_most=2)
            first.setdefault(name, took_s / trials)


def commands(figures, _options):
    with tempfile.TemporaryDirectory() as folder:
        session, page = Path(folder, "session"), Path(folder, "paper.html")
        task = ["--mouse", "tireless", "--trials", 1000, "--seed", 0]
        command_s("simulate", "vi", *task, "--out", session, repeats=1)
        figures.show("rig fit, once compiled", command_s("fit", session), "s", at_most=2)
        took_s = command_s("reproduce", "--jobs", 2, "--out", page, repeats=1)
        figures.show("rig reproduce", took_s, "s", at_most=300)


def references(figures, _options):
    """The simulated reference values that take too long for the tests. z is in standard errors."""
    import numpy as np

    from rig import analysis
    from rig.analysis.paper.harvesting import inferred
    from tests.analysis.reference import REFERENCE, ours

    def within(name, z):
        figures.show(f"{name}, largest |z| of {np.size(z)}", np.abs(z).max(), at_most=4)

    def z_of(values, reference):
        error = np.hypot(np.std(values) / len(values) ** 0.5, reference["se"])
        return (np.mean(values) - reference["mean"]) / max(error, 1e-5)

    policies = REFERENCE["mouse_task"]["policies"]
    for name, reference in policies.items():
        if name.startswith("ib"):
            schedule = analysis.MOUSE_TASK.draw(100)
            run = schedule.play("ib", {"beta": float(name.removeprefix("ib_beta"))})
            rates = schedule.totals(run.chance) / np.diff(schedule.starts)
            within(f"mouse task, {name}", z_of(rates, reference["reward_per_trial"]))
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
        within(f"mouse task, {name}", z)

    for pair, reference in REFERENCE["ib_recovery"].items():
        beliefs = np.array([inferred((json.loads(f"[{pair[1:-1]}]"), seed)) for seed in range(30)])
        within(f"ib infers {pair}", (beliefs.mean(0) - reference) / (beliefs.std(0) / 15**0.5))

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
        within(f"history weights, {name}", z)

    for key, reference in REFERENCE["recovery"].items():
        species, trials = key.split("_")
        repeats = reference["repeats"]
        found = analysis.recover(f"dt_{species}", trials=int(trials), repeats=repeats)
        figures.show(f"recovery, {key}, least gain over the truth", found.gain.min(), at_least=0)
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
        within(f"recovery, {key}, percentiles", z)

    gaps = []
    for seed in range(12):
        data = analysis.simulate(task=analysis.ForagingTask.flipping(0.1, 0.4), seed=seed)
        searched = analysis.fit(data, method="random-search", seed=seed)
        gaps.append(analysis.fit(data).log_likelihood - searched.log_likelihood)
    reference = REFERENCE["random_search_log_likelihood_gap"]["normal_redraw"]
    half, usual = reference["max_gap"] / 2, f"usually {reference['median_gap']}"
    figures.show("random search's median shortfall", np.median(gaps), near=(half, half), why=usual)


def main():
    parts = {part.__name__: part for part in (agents, beside_peer, scaling, commands, references)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peer-python", default=sys.executable)
    parser.add_argument("--only", choices=parts, action="append")
    options = parser.parse_args()
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    figures = Figures()
    for part in options.only or parts:
        parts[part](figures, options)
    return figures.status


if __name__ == "__main__":
    sys.exit(main())
