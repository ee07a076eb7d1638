"""Lay out a treemap, in percent of its frame so that it fits any screen."""

from collections.abc import Mapping
from dataclasses import dataclass

import squarify

WIDTH, HEIGHT = 1_100, 480
"""The frame in pixels on a wide screen, which decides what is too small to draw or to label."""
_SMALLEST_AREA = 90


@dataclass(frozen=True)
class Cell:
    name: str | None
    """None for the cell that stands for all that are too small."""
    weight: int
    members: int
    box: tuple[float, float, float, float]
    """x, y, width and height, in percent."""
    width: float
    height: float
    """In pixels."""


def cells(weights: Mapping[str, int], width: float = WIDTH, height: float = HEIGHT) -> list[Cell]:
    if not (total := sum(weights.values())):
        return []
    least = total * _SMALLEST_AREA / (width * height)
    parts: list[tuple[str | None, int, int]] = [
        (name, weight, 1) for name, weight in weights.items() if weight >= least
    ]
    parts.sort(key=lambda part: -part[1])
    if small := [weight for weight in weights.values() if 0 < weight < least]:
        parts.append((None, sum(small), len(small)))
    boxes = squarify.squarify(squarify.normalize_sizes([part[1] for part in parts], width, height), 0, 0, width, height)
    across, down = 100 / width, 100 / height
    return [
        Cell(*part, (box["x"] * across, box["y"] * down, box["dx"] * across, box["dy"] * down), box["dx"], box["dy"])
        for part, box in zip(parts, boxes, strict=True)
    ]
