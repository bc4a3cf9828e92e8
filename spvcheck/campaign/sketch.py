"""Counting distinct cases in constant memory: a set while it is small, then a HyperLogLog."""

import base64
import hashlib
import json
import math
import zlib
from collections.abc import Iterable
from typing import Literal, TypedDict

import numpy as np

EXACT_LIMIT = 4096
INDEX_BITS = 16
"""The standard error is 1.04 / 2**(INDEX_BITS / 2), or 0.4%."""

_ENCODER = json.JSONEncoder(sort_keys=True)
_REGISTERS = 1 << INDEX_BITS
_RANK_BITS = 64 - INDEX_BITS


def fingerprint(value: object) -> int:
    """64 bits that depend on a JSON value alone, unlike `hash`."""
    return int.from_bytes(hashlib.blake2b(_ENCODER.encode(value).encode(), digest_size=8).digest())


class StoredSketch(TypedDict):
    form: Literal["exact", "hyperloglog"]
    data: str


class Sketch:
    """Its count depends only on the set of fingerprints that were added, not on their order or grouping."""

    def __init__(self) -> None:
        self._exact: set[int] = set()
        self._registers: bytearray | None = None

    def add(self, fingerprints: Iterable[int]) -> None:
        self._exact.update(fingerprints)
        if self._registers is None and len(self._exact) <= EXACT_LIMIT:
            return
        registers = self._registers = self._registers or bytearray(_REGISTERS)
        for value in self._exact:
            index, rank = value % _REGISTERS, _RANK_BITS + 1 - (value >> INDEX_BITS).bit_length()
            if rank > registers[index]:
                registers[index] = rank
        self._exact = set()

    def merge(self, other: "Sketch") -> None:
        if other._registers is not None:
            ours = self._registers or bytearray(_REGISTERS)
            self._registers = bytearray(np.maximum(ours, other._registers).tobytes())
        self.add(other._exact)

    def count(self) -> int:
        """Ertl's estimator ("New cardinality estimation algorithms for HyperLogLog sketches", 2017)."""
        if self._registers is None:
            return len(self._exact)
        ranks = np.bincount(self._registers)
        total = sum(int(count) * 2.0**-rank for rank, count in enumerate(ranks) if rank)
        empty = int(ranks[0]) / _REGISTERS
        total += _REGISTERS * (empty + sum(empty ** (2**k) * 2 ** (k - 1) for k in range(1, 40)))
        return round(_REGISTERS**2 / (2 * math.log(2)) / total)

    def to_json(self) -> StoredSketch:
        if self._registers is None:
            return {"form": "exact", "data": _pack(np.array(sorted(self._exact), "<u8").tobytes())}
        return {"form": "hyperloglog", "data": _pack(bytes(self._registers))}

    @classmethod
    def from_json(cls, stored: StoredSketch) -> "Sketch":
        """Raises ValueError or zlib.error if the data is damaged."""
        sketch, inflater = cls(), zlib.decompressobj()
        data = inflater.decompress(base64.b64decode(stored["data"]), _REGISTERS + 1)
        if not inflater.eof or (stored["form"] == "hyperloglog" and len(data) != _REGISTERS):
            raise ValueError("it has the wrong length")
        if stored["form"] == "exact":
            sketch.add(np.frombuffer(data, "<u8").tolist())
        else:
            sketch._registers = bytearray(data)
        return sketch


def _pack(data: bytes) -> str:
    return base64.b64encode(zlib.compress(data, 1)).decode()
