"""`rig firmware flash` with the real avrdude, against the stock bootloader on an emulated chip."""

import subprocess
import sys

from firmware.harness.emulator import BOOTLOADER, Mega
from firmware.harness.serve import served
from firmware.tests.client import CYCLE_S, Client
from firmware.tests.machines import opening
from rig.boards.arduino import mega, sealed_line
from rig.boards.bpod.encode import encode


def test_a_blank_board_is_flashed_and_then_runs_a_trial():
    with Mega([BOOTLOADER]) as board:
        with served(board) as port:
            command = [sys.executable, "-m", "rig", "firmware", "flash", "--port", port]
            result = subprocess.run(command, capture_output=True, encoding="utf-8")
        assert (result.returncode, result.stderr) == (0, "")
        board.reset()
        board.run_until(board.cycle + round(mega.BOOTLOADER_S / CYCLE_S))
        client = Client(board)
        client.send(encode(opening(430), mega.HARDWARE, run_asap=True))
        client.wait(600)
        assert abs(client.pulses("Valve1")[0] - 430) <= 1
        assert client.counts == sealed_line.Counts()
