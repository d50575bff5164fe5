"""A finished nightly run: its verdicts, and the commands that reproduce its failures."""

import os
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

from rig.lab.storage.folder import LabFolder
from rig.nightly.cohorts import DEFAULT, Cohort, Config
from rig.nightly.expectations import CheckedExpectation, Outcome, mice
from rig.nightly.store import NightRun


@dataclass(frozen=True)
class Night:
    """A finished run."""

    config: Config
    lab: LabFolder
    folder: Path
    run: NightRun
    outcomes: list[Outcome]

    @property
    def verdicts(self) -> list[tuple[Cohort, CheckedExpectation]]:
        return [(each.cohort, verdict) for each in self.outcomes for verdict in each.verdicts]

    @property
    def passed(self) -> bool:
        return not any(verdict.failures for _, verdict in self.verdicts)

    @property
    def headline(self) -> str:
        failed = sum(bool(verdict.failures) for _, verdict in self.verdicts)
        what = f"FAILED: {failed} of" if failed else "Passed: all"
        count = mice(sum(len(each.lives) for each in self.outcomes))
        return f"{what} {len(self.verdicts)} checks, on {count} with seed {self.run.seed}."

    def table(self) -> list[dict[str, str]]:
        return [
            {
                "cohort": cohort.name,
                "check": verdict.expectation,
                "result": "FAILED" if verdict.failures else "passed",
                "found": verdict.found,
            }
            for cohort, verdict in self.verdicts
        ]

    def command(self, only: str) -> str:
        """What runs one mouse or one cohort again, and keeps its sessions to look at."""
        path, again = self.config.path, self.folder / "again" / only
        words = ["rig", "nightly", *([] if path == DEFAULT else [str(path.resolve())])]
        words += ["--seed", str(self.run.seed), "--only", only, "--keep-sessions"]
        words += ["--lab", str(self.lab.path)] * self.lab.path.is_dir() + ["--out", str(again)]
        return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)

    def failures(
        self, cohort: Cohort, verdict: CheckedExpectation, most: int
    ) -> list[tuple[list[str], str]]:
        """The reasons, with the command that reproduces them, for up to `most` mice."""
        reasons: dict[str, list[str]] = {}
        for mouse, why in verdict.failures:
            reasons.setdefault(mouse or cohort.name, []).append(f"{mouse or cohort.name}: {why}")
        whole = reasons.pop(cohort.name, [])
        found = [(reasons[name], self.command(name)) for name in list(reasons)[:most]]
        if len(reasons) > most:
            whole.insert(
                0, f"and {len(reasons) - most:,} more of the {mice(len(reasons))} that failed"
            )
        if whole:
            found.append((whole, self.command(cohort.name)))
        return found

    def explain(self, cohort: Cohort, verdict: CheckedExpectation, most: int) -> str:
        parts = self.failures(cohort, verdict, most)
        return "\n".join(
            line for whys, again in parts for line in (*whys, f"  To reproduce: {again}")
        )
