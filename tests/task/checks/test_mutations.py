import random

import pytest

from rig import shipped
from rig.authoring import Checker
from rig.boards.profiles import NAMED_BOARDS
from rig.lab.storage.folder import LabFolder
from rig.yamlfile import FileProblems
from tests.task.bench import scripted, task_of
from tests.task.inventions import invent, random_pokes
from tests.task.mutations import PROTOCOLS, judge, mutate

CONFIGS = sorted([*shipped.CONFIGS.glob("boxes/*.yaml"), *shipped.CONFIGS.glob("mice/*.yaml")])


@pytest.mark.slow
@pytest.mark.parametrize("original", PROTOCOLS, ids=lambda path: path.stem)
def test_mutant_is_refused_at_lines_or_else_runs_without_a_fault(original, tmp_path):
    verdicts = [judge(original, seed, tmp_path) for seed in range(50)]
    for each in verdicts:
        assert not each.ending or each.ending["end_reason"] != "fault", each
        own = [problem for problem in each.problems if "mutant" in problem.file]
        assert all(1 <= problem.line <= each.text.count("\n") for problem in own), each
    assert sum(bool(each.problems) for each in verdicts) > 25


@pytest.mark.parametrize("original", CONFIGS, ids=lambda path: path.stem)
def test_mutant_config_passes_or_is_refused_at_lines(original, tmp_path):
    refused = 0
    for seed in range(25):
        text, _ = mutate(original.read_text(encoding="utf-8"), random.Random(seed))
        (tmp_path / "mutant.yaml").write_text(text, encoding="utf-8")
        try:
            Checker(LabFolder(tmp_path)).check(str(tmp_path / "mutant.yaml"))
        except FileProblems:
            refused += 1
    assert refused > 10


@pytest.mark.slow
def test_invented_protocol_that_passes_the_check_runs_within_its_water_limit(tmp_path):
    endings = []
    for seed in range(300):
        draws = random.Random(seed)
        text, board = invent(draws), draws.choice(list(NAMED_BOARDS))
        try:
            task = task_of(text, board=board)
        except FileProblems:
            continue
        simulation = scripted(task, random_pokes(draws, 6), 6, board, seed)
        endings.append(simulation.run(tmp_path / str(seed)).as_json()["end_reason"])
        assert sum(simulation.world.delivered_ul.values()) < 12.05, text
    assert len(endings) > 20 and set(endings) == {"stopped", "water"}
