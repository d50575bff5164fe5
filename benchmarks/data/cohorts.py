"""The hierarchical fit: its error, its intervals' coverage, its speed, and NUTS beside it.

NumPyro is no dependency of Rig. Install it for this benchmark only, in an environment of its own:

    python -m venv NUTS
    NUTS/bin/pip install numpyro
    python -m benchmarks.data.cohorts --nuts-python NUTS/bin/python

Times are CPU time on one core, without compiling. All the cohorts are simulated DT mice.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

import numpy as np

from benchmarks.figures import Figures
from benchmarks.timing import seconds

ROOT = Path(__file__).parents[2]
NAMES = ("alpha", "beta", "phi", "theta", "tau_f", "tau_s")
RATES, GAIN = [0, 4, 5], 1
SESSION_TRIALS = 500
# On the scales: the published fit to mice, a second group with a lower beta, and the SD of mice.
CONTROL = np.array([1.10, 0.47, -2.22, 3.31, 0.90, -1.15])
CENTRES = {"control": CONTROL, "mutant": CONTROL - [0.0, 0.3, 0.0, 0.0, 0.0, 0.0]}
SPREAD = np.array([0.5, 0.25, 0.4, 0.4, 0.4, 0.4])


def natural(scaled):
    found = np.array(scaled, dtype=float)
    found[..., RATES] = 1.0 / (1.0 + np.exp(-found[..., RATES]))
    found[..., GAIN] = np.exp(found[..., GAIN])
    return found


def cohort(mice, trials, seed):
    """The sessions, each mouse's genotype, and each mouse's true parameters."""
    from rig import analysis

    rng = np.random.default_rng(seed)
    genotypes = [name for name in CENTRES for _ in range(mice // 2)]
    true = natural([rng.normal(CENTRES[name], SPREAD) for name in genotypes])
    task = analysis.ForagingTask.flipping(0.1, 0.4, 50, SESSION_TRIALS)
    data = analysis.read_choices(
        analysis.simulate(
            "dt",
            dict(zip(NAMES, values, strict=True)),
            task,
            trials // SESSION_TRIALS,
            int(rng.integers(2**31)),
            f"m{mouse}",
        )
        for mouse, values in enumerate(true)
    )
    return data, {f"m{at}": {"genotype": name} for at, name in enumerate(genotypes)}, true


def fit(data, colony):
    from rig import analysis

    return analysis.fit_by(data, "genotype", hierarchical=True, colony=colony)


def estimates(found):
    return np.array([[one.parameters[name] for name in NAMES] for one in found.fits])


def recovery(figures, _options):
    from rig import analysis

    errors = []
    for seed in range(1000, 1010):
        data, colony, true = cohort(12, 1000, seed)
        fits = fit(data, colony), analysis.fit_by(data, "subject")
        errors.append([np.abs(estimates(found) - true) for found in fits])
    joint, apart = np.concatenate(errors, axis=1)
    # The median is the harder test: a few separate fits run far out along a ridge.
    for kind, size in (("RMS", lambda of: np.sqrt((of**2).mean(0))), ("median", _median)):
        for name, ratio in zip(NAMES, size(joint) / size(apart), strict=True):
            target = {"at_most": 0.8} if kind == "RMS" else {}
            figures.show(f"{kind} error against separate fits, {name}", ratio, **target)


def _median(errors):
    return np.median(errors, axis=0)


def coverage(figures, _options):
    control, mutant = natural(list(CENTRES.values()))
    truth, covered, doubted = np.array([control, mutant, mutant - control]), [], 0
    for seed in range(200):
        found = fit(*cohort(12, 1000, seed)[:2])
        results = (*found.hierarchy.groups, *found.hierarchy.differences)
        ends = np.array([[one.intervals[name] for name in NAMES] for one in results])
        covered.append((ends[..., 0] <= truth) & (truth <= ends[..., 1]))
        doubted += bool(found.notes)
    figures.show_row("Coverage in 200 cohorts, %", NAMES)
    for title, shares in zip((*CENTRES, "difference"), 100 * np.mean(covered, 0), strict=True):
        figures.show_row(f"  {title}", shares, shares, near=(94.5, 4.5))
    figures.show("cohorts with a note of doubt, counted above", doubted)


def speed(figures, _options):
    fit(*cohort(4, 500, 0)[:2])
    data, colony, _ = cohort(30, 10_000, 2000)
    figures.show("30 mice of 10,000 trials", seconds(fit, data, colony), "s", at_most=60)


def sample_with_nuts():
    """Runs in NumPyro's interpreter: the same model and priors, written again from the docs."""
    import jax
    import jax.numpy as jnp
    import numpyro
    from numpyro import distributions
    from numpyro.infer import MCMC, NUTS, init_to_value

    given = {name: np.array(value) for name, value in json.load(sys.stdin).items()}
    side = jnp.array(2.0 * given["choice"].T - 1.0)
    paid = side * given["rewarded"].T
    mice = len(given["group"])

    def model():
        prior = distributions.Normal(
            jnp.array([0, np.log(3), 0, 0, 0, 0]), jnp.array([1.75, 2, 5, 5, 1.75, 1.75])
        )
        centre = numpyro.sample("centre", prior.expand((2, 6)))
        spread = numpyro.sample("spread", distributions.HalfNormal(jnp.array([1.0, 1, 2, 2, 1, 1])))
        own = numpyro.sample("own", distributions.Normal().expand((mice, 6)))
        scaled = numpyro.deterministic("mouse", centre[given["group"]] + spread * own)
        by_session = scaled[given["mouse"]].T
        rates = jax.nn.sigmoid(by_session[jnp.array(RATES)])

        def trial(state, outcome):
            return state + rates * (outcome - state), state

        _, past = jax.lax.scan(trial, jnp.zeros_like(rates), jnp.stack([paid, side, side], 1))
        value = past[:, 0] + by_session[2] * past[:, 1] + by_session[3] * past[:, 2]
        numpyro.factor("choices", jax.nn.log_sigmoid(side * jnp.exp(by_session[1]) * value).sum())

    # It starts at the true centres, which spares it the search and the traces' swapping names.
    start = {"centre": np.array(list(CENTRES.values())), "spread": SPREAD}
    kernel = NUTS(model, init_strategy=init_to_value(values=start | {"own": np.zeros((mice, 6))}))
    sampler = MCMC(kernel, num_warmup=500, num_samples=1000, progress_bar=False)
    compiles = []  # how long each step of compiling took by the clock, and the CPU time after it
    jax.monitoring.register_event_duration_secs_listener(
        lambda event, took_s, **_: compiles.append(
            (took_s * event.endswith("backend_compile_duration"), time.process_time())
        )
    )
    sampler.run(jax.random.key(0), extra_fields=("diverging",))
    draws = {name: np.array(values) for name, values in sampler.get_samples().items()}
    # The sampling loop is the longest to compile, and runs straight after.
    took_s = time.process_time() - max(compiles)[1]
    effective = numpyro.diagnostics.effective_sample_size(draws["centre"][None]).min()
    found = {name: draws[name].tolist() for name in ("centre", "mouse")}
    found |= {"version": numpyro.__version__, "effective": float(effective)}
    found["divergences"] = int(sampler.get_extra_fields()["diverging"].sum())
    print(json.dumps(found | {"cpu_s": took_s}))


def beside_nuts(figures, options):
    data, colony, _ = cohort(12, 1000, 3000)
    given = {
        "choice": data.choice.reshape(-1, SESSION_TRIALS).tolist(),
        "rewarded": data.rewarded.reshape(-1, SESSION_TRIALS).tolist(),
        "mouse": [list(colony).index(one.subject) for one in data.sessions],
        "group": [list(CENTRES).index(one["genotype"]) for one in colony.values()],
    }
    command = [
        options.nuts_python,
        "-c",
        f"import {__spec__.name} as b; b.sample_with_nuts()",
    ]
    done = subprocess.run(
        command, cwd=ROOT, input=json.dumps(given), stdout=subprocess.PIPE, text=True
    )
    if done.returncode:
        print(f"{options.nuts_python} could not run NumPyro; name one that can with --nuts-python")
        figures.show("peers measured", 0, at_least=1)
        return
    peer, found = json.loads(done.stdout.splitlines()[-1]), fit(data, colony)
    took_s = seconds(fit, data, colony, repeats=3)
    figures.show("hierarchical fit of 12 mice of 1,000 trials", took_s, "s")
    figures.show(f"  NumPyro {peer['version']}, 500 + 1,000 draws", peer["cpu_s"], "s")
    figures.show("  its least effective sample size", peer["effective"])
    figures.show("  its divergences", peer["divergences"])
    figures.show("  faster by", peer["cpu_s"] / took_s, "times", at_least=50)
    groups, mice = found.hierarchy.groups, [one.fit for one in found.fits]
    for title, ours, draws in (("centres", groups, peer["centre"]), ("mice", mice, peer["mouse"])):
        low, median, high = np.percentile(natural(draws), [2.5, 50, 97.5], axis=0)
        middle = np.array([[one.parameters[name] for name in NAMES] for one in ours])
        widths = np.array([[np.ptp(one.intervals[name]) for name in NAMES] for one in ours])
        gaps, ratios = np.abs(middle - median) / natural(draws).std(0), widths / (high - low)
        figures.show_row(f"Against NUTS, {title}", NAMES)
        figures.show_row("  largest gap, in its SDs", gaps.max(0), gaps.max(0), at_most=0.5)
        figures.show_row(
            "  interval width, mean ratio", ratios.mean(0), ratios.mean(0), near=(1, 0.25)
        )


def main():
    parts = {part.__name__: part for part in (recovery, coverage, speed, beside_nuts)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--nuts-python", default=sys.executable)
    parser.add_argument("--only", choices=parts, action="append")
    options = parser.parse_args()
    figures = Figures()
    for part in options.only or parts:
        parts[part](figures, options)
    return figures.status


if __name__ == "__main__":
    sys.exit(main())
