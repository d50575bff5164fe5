"""What the peers' task scripts share: the schedule of protocols/vi.yaml, and their options."""

import argparse
import json
import random
import time

SIDES = (1, 3)  # left and right, by port; each is also the soft code of its choice
CENTRE = 2
VALVE_S = 0.03
LEAVE_S = 5
PAIRS = [(0.1, 0.4), (0.4, 0.1), (0.25, 0.25)]
BAITS = [(left, right) for left in (False, True) for right in (False, True)]


def options():
    parser = argparse.ArgumentParser()
    parser.add_argument("folder")
    parser.add_argument("--trials", type=int, required=True)
    parser.add_argument("--hold", type=float, nargs=2, required=True)
    parser.add_argument("--only-encode", action="store_true")
    return parser.parse_args()


class Schedule:
    def __init__(self, hold_s):
        self._random, self._hold_s = random.Random(1), hold_s
        self._baited = dict.fromkeys(SIDES, False)
        self._left_in_block = 0

    def after(self, choice):
        """The next trial's baits and hold."""
        draw, baited = self._random, self._baited
        if choice:
            baited[choice] = False
        if not self._left_in_block:
            self._left_in_block, self._pair = draw.randint(50, 150), draw.choice(PAIRS)
        self._left_in_block -= 1
        for side, probability in zip(SIDES, self._pair, strict=True):
            baited[side] |= draw.random() < probability
        return tuple(baited.values()), round(draw.uniform(*self._hold_s), 4)


def time_encoding(encode_after, trials):
    """Print the seconds that each trial takes to draw, build and encode."""
    choices, times_s = random.Random(2).choices(SIDES, k=trials), []
    for choice in choices:
        began = time.perf_counter()
        encode_after(choice)
        times_s.append(time.perf_counter() - began)
    print(json.dumps(times_s))
