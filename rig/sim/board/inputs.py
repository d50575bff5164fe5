"""The simulated board's digital inputs (docs/wire-protocol.md §7.2, §7.3)."""

from rig.boards.profiles import Hardware


class Inputs:
    """Sets of inputs are integers with a bit for each index. Levels are logical."""

    def __init__(self, hardware: Hardware) -> None:
        def having(letters: str) -> int:
            return sum(1 << i for i, letter in enumerate(hardware.inputs) if letter in letters)

        self.real = 0
        self.stored = 0
        self.touched = False  # since the last scan; otherwise the next would find nothing
        self._wired = having("BWP")
        self._hardware = hardware
        self._serial = having("UXZ")
        self._enabled = having("BW")
        self._flex = 0  # the Flex channels that are digital inputs, and so always enabled
        self._latched = 0
        self._reported = 0
        self._falling_codes = [hardware.rising_code(i) + 1 for i in range(len(hardware.inputs))]

    def drive(self, index: int, level: int) -> None:
        bit = 1 << index & (self._wired | self._flex)
        self.real = self.real | bit if level else self.real & ~bit
        self.touched = True

    def enable(self, flags: bytes) -> None:
        self._enabled = self._wired & sum(1 << index for index, on in enumerate(flags) if on)
        self._enabled |= self._flex
        self.touched = True

    def choose_flex(self, indexes: list[int]) -> None:
        """Make these Flex channels the digital inputs."""
        self.real &= ~self._flex
        self._enabled &= ~self._flex
        self._flex = sum(1 << index for index in indexes)
        self._enabled |= self._flex

    def latch(self, index: int, pin_level: int) -> None:
        if index < len(self._hardware.inputs):
            logical = self._hardware.pin_level(index, pin_level != 0)  # its own inverse
            self.stored = self.stored & ~(1 << index) | logical << index
            self._latched |= 1 << index
            self.touched = True

    def start_trial(self) -> None:
        self._latched &= self._flex
        self.touched = self.real & self._flex != 0
        read = self._enabled & ~self._flex
        self.stored = self._reported = self.real & read | self.stored & self._serial

    def scan(self) -> list[int]:
        """Refresh the stored levels, and return the event codes of the new edges."""
        self.touched = False
        read = self._enabled & ~self._latched
        self.stored = stored = self.real & read | self.stored & ~read
        changed = (stored ^ self._reported) & self._enabled
        edges = []
        while changed:
            lowest = changed & -changed
            edges.append(self._falling_codes[lowest.bit_length() - 1] - (stored & lowest != 0))
            self._reported ^= lowest
            changed ^= lowest
        return edges
