"""The recordings of the vendor's module firmware (docs/module-protocol.md §9)."""

import json
import lzma
from pathlib import Path

RECORDINGS = [
    json.loads(line)
    for path in sorted((Path(__file__).parent / "recordings").glob("*.jsonl.xz"))
    for line in lzma.decompress(path.read_bytes()).splitlines()
]


def name_of(recording):
    return f"{recording['name']}@{recording['profile']}"
