"""The acceptance test and the replay, against the real firmware in place of the simulator."""

from firmware.harness.box import MegaLink
from firmware.harness.emulator import Mega
from rig.diagnosis.acceptance.procedure import AcceptancePlan, accept
from rig.diagnosis.acceptance.trials import Cable
from rig.task.box import load_box


def test_the_firmware_passes_the_acceptance_test():
    with Mega() as board:
        link = MegaLink(board, load_box("default"), None)
        link.world.cables["BNC1"] = "BNC1"
        result = accept(link, AcceptancePlan(cable=Cable("BNC1", "BNC1"), handovers=30))
    verdicts = {each.name: each.verdict for each in result.points if each.verdict != "ok"}
    assert verdicts == {"pulled cable": "skipped"}, result.points
