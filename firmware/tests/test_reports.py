"""The checked frames towards the host, between the firmware's core and Rig's reader."""

import random

import pytest

from firmware.harness.host import HostCore
from firmware.tests.client import Client
from rig.boards.arduino import reports
from rig.boards.bpod.stream import LinkError


def echoes(count):
    return b"".join(bytes([*b"S", n % 256]) for n in range(count))


@pytest.mark.parametrize("drain", [1, 256])
def test_the_boards_bytes_cross_a_bad_line_in_order_and_exactly_once(drain):
    rng = random.Random(drain)

    def damage(data):
        spoiled = bytes(byte if rng.random() > 0.002 else rng.randrange(256) for byte in data)
        return rng.choice([spoiled] * 100 + [b"", spoiled * 2, spoiled[1:]])

    with HostCore(drain) as core:
        client = Client(core)
        client.damage_reports = damage
        for batch in range(1, 1401):  # positions wrap on the way
            client.send(echoes(16))
            client.wait_for(lambda batch=batch: len(client.soft_codes) >= 16 * batch)
    assert client.soft_codes == [*range(16)] * 1400
    assert client.reports.mishaps > 100


@pytest.mark.parametrize(("lost", "mended"), [(200, True), (256, False)])
def test_a_run_of_dropped_bytes_is_sent_again_if_the_board_still_holds_it(lost, mended):
    assert 2 * 200 < reports.HELD_BYTES <= 2 * 256
    with HostCore() as core:
        client = Client(core)
        client.damage_reports = lambda data: b""
        client.send(echoes(lost))
        client.wait(400)
        client.damage_reports = bytes
        if mended:
            client.wait_for(lambda: len(client.soft_codes) == lost)
            assert client.soft_codes == [*range(lost)]
        else:
            with pytest.raises(LinkError, match="no longer holds"):
                client.wait(2000)
