"""Layered graph layout: orders each layer for few crossings, then moves each slot close to its neighbours."""

from bisect import bisect_right, insort
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from math import inf
from statistics import fmean

_GAP = 20.0
_TIGHT_GAP = 8.0  # the gap may shrink to this where that straightens a line
_ORDER_SWEEPS = 12
_POSITION_SWEEPS = 40


@dataclass(eq=False)
class Slot:
    """Something that takes room in a layer. It is linked only to the layers next to its own."""

    layer: int
    width: float = 0.0
    height: float = 0.0
    x: float = 0.0  # of the centre
    above: list["Slot"] = field(default_factory=list, repr=False)
    below: list["Slot"] = field(default_factory=list, repr=False)

    def link(self, lower: "Slot") -> None:
        self.below.append(lower)
        lower.above.append(self)


Layers = list[list[Slot]]


def arrange(slots: Sequence[Slot]) -> Layers:
    """Sets each slot's `x`, so that none overlap and the leftmost edge is at 0."""
    layers: Layers = [[] for _ in range(max(slot.layer for slot in slots) + 1)]
    for slot in slots:
        layers[slot.layer].append(slot)
    layers = _with_fewest_crossings(layers)
    for layer in layers:
        _place(layer, lambda slot: slot.above)
    for sweep in range(_POSITION_SWEEPS):
        for layer in layers if sweep % 2 else reversed(layers):
            _place(layer, lambda slot: slot.above + slot.below)
    _straighten(layers)
    left = min(slot.x - slot.width / 2 for slot in slots)
    for slot in slots:
        slot.x -= left
    return layers


def crossings(layers: Layers) -> int:
    places = {slot: place for layer in layers for place, slot in enumerate(layer)}
    total = 0
    for layer in layers:
        ends: list[int] = []
        for slot in layer:
            for end in sorted(places[lower] for lower in slot.below):
                total += len(ends) - bisect_right(ends, end)
                insort(ends, end)
    return total


def _with_fewest_crossings(layers: Layers) -> Layers:
    """Barycentre heuristic: sorts each layer by its neighbours' mean position, and keeps the best order seen."""
    places = {slot: place / len(layer) for layer in layers for place, slot in enumerate(layer)}
    tried = []
    for sweep in range(_ORDER_SWEEPS):
        downward = sweep % 2 == 0
        for layer in layers if downward else reversed(layers):
            for slot in layer:
                if neighbours := slot.above if downward else slot.below:
                    places[slot] = fmean(places[each] for each in neighbours)
            layer.sort(key=places.__getitem__)
            places |= {slot: place / len(layer) for place, slot in enumerate(layer)}
        tried.append([list(layer) for layer in layers])
    return min(tried, key=crossings)


def _place(layer: Sequence[Slot], neighbours: Callable[[Slot], list[Slot]]) -> None:
    """Moves slots towards their neighbours (least squares), in order. Slots that would overlap move as one block."""
    offsets, edge = [], 0.0
    blocks: list[
        tuple[float, int]
    ] = []  # for each block, the sum of its slots' ideal shifts, and their count
    for slot in layer:
        offsets.append(edge + slot.width / 2)
        edge += slot.width + _GAP
        total, count = fmean([each.x for each in neighbours(slot)] or [slot.x]) - offsets[-1], 1
        while blocks and blocks[-1][0] / blocks[-1][1] > total / count:
            earlier_total, earlier_count = blocks.pop()
            total, count = total + earlier_total, count + earlier_count
        blocks.append((total, count))
    shifts = (total / count for total, count in blocks for _ in range(count))
    for slot, offset, shift in zip(layer, offsets, shifts, strict=True):
        slot.x = offset + shift


def _straighten(layers: Layers) -> None:
    """Aligns each unbranched chain of slots vertically, as far as their neighbours allow."""
    left_of = {right: left for layer in layers for left, right in pairwise(layer)}
    right_of = {left: right for right, left in left_of.items()}

    def room(run: Sequence[Slot]) -> tuple[float, float]:
        low, high = -inf, inf
        for slot in run:
            if left := left_of.get(slot):
                low = max(low, left.x + (left.width + slot.width) / 2 + _TIGHT_GAP)
            if right := right_of.get(slot):
                high = min(high, right.x - (right.width + slot.width) / 2 - _TIGHT_GAP)
        return low, high

    follower = {
        slot: slot.below[0]
        for layer in layers
        for slot in layer
        if len(slot.below) == 1 and len(slot.below[0].above) == 1
    }
    followers = set(follower.values())
    for first in [slot for slot in follower if slot not in followers]:
        run = [first]
        while slot := follower.get(run[-1]):
            low, high = room([*run, slot])
            if low > high:
                run = []
                low, high = room([slot])
            run.append(slot)
            x = min(max(fmean(each.x for each in run), low), high)
            for each in run:
                each.x = x
