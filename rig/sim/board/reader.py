"""Reading the wire's integers and lists from bytes that may be cut short or be nonsense."""


class Reader:
    """Past the end there are only zeros, and `at` goes on counting."""

    def __init__(self, data: bytes | bytearray, at: int = 0) -> None:
        self._data = data
        self.at = at

    def byte(self) -> int:
        self.at += 1
        return self._data[self.at - 1] if self.at <= len(self._data) else 0

    def take(self, count: int) -> bytes:
        self.at += count
        return bytes(self._data[self.at - count : self.at]).ljust(count, b"\0")

    def counted(self) -> bytes:
        """A length, then that many bytes."""
        return self.take(self.byte())

    def integers(self, count: int, width: int) -> list[int]:
        data = self.take(count * width)
        if width == 1:
            return list(data)
        return [int.from_bytes(data[i : i + width], "little") for i in range(0, len(data), width)]

    def pairs(self, width: int = 1) -> dict[int, int]:
        """A pair list. Of two pairs with the same first member, the later one holds."""
        count = self.byte() if width == 1 else self.integers(1, width)[0]
        if not count:
            return {}
        members = self.integers(2 * count, width)
        return dict(zip(members[::2], members[1::2], strict=True))

    def messages(self) -> dict[tuple[int, int], bytes]:
        """The arguments of `L`, by module (from 0) and message index."""
        module = self.byte()
        return {(module, self.byte()): self.counted() for _ in range(self.byte())}
