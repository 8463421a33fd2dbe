"""The code on the protocol page gives the published answers, with nothing of ours imported."""

import base64
import json
import re

from support.programs import ROOT

VECTORS = json.loads((ROOT / "docs/vectors.json").read_text())
ENTRIES = [bytes.fromhex(case["entry"]) for case in VECTORS["accepted"]]
ROOTS = [bytes.fromhex(root) for root in VECTORS["tree"]["roots_by_size"]]

PAGE = {}
exec(
    re.search(r"```python\n(.*?)```", (ROOT / "docs/reference/protocol.md").read_text("utf-8"), re.DOTALL)[1],
    PAGE,
)


def test_roots():
    assert [PAGE["root"](ENTRIES[:size]) for size in range(len(ENTRIES) + 1)] == ROOTS


def test_inclusion():
    for case in VECTORS["tree"]["inclusion"]:
        index, size, proof = case["index"], case["size"], list(map(base64.b64decode, case["proof"]))
        assert PAGE["prove_inclusion"](index, ENTRIES[:size]) == proof
        assert PAGE["root_from_inclusion"](ENTRIES[index], index, size, proof) == ROOTS[size]


def test_consistency():
    for case in VECTORS["tree"]["consistency"]:
        old, size, proof = case["old_size"], case["size"], list(map(base64.b64decode, case["proof"]))
        assert PAGE["prove_consistency"](old, ENTRIES[:size]) == proof
        assert PAGE["roots_from_consistency"](old, size, ROOTS[old], proof) == (ROOTS[old], ROOTS[size])
