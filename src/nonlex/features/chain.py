"""One stage feeding another."""

from dataclasses import dataclass

from nonlex.arrays import Array
from nonlex.features.sliding import Stage


@dataclass(frozen=True)
class Chain:
    first: Stage
    second: Stage

    def push(self, rows: Array, last: bool = False) -> Array:
        return self.second.push(self.first.push(rows, last), last)
