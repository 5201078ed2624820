"""How well a cap covers a model's electrodes."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from eegadapt_cli.adapters.referencing import wiring
from eegadapt_cli.adapters.sites import angles, directions, is_located, matches
from eegadapt_cli.montage.cap import Cap

Status = Literal["measured", "interpolated", "far", "unknown"]

BEYOND_EDGE_DEGREES = 30  # neighbours of the 10-20 system are 35 to 50 degrees apart
FROM_NEAREST_DEGREES = 60


@dataclass(frozen=True)
class Coverage:
    """How a cap gets to one target. It is `unknown` where the cap lacks positions."""

    name: str
    status: Status
    nearest: str | None = None
    degrees: float | None = None


def coverage(cap: Cap, target: Cap) -> list[Coverage]:
    """Class each target as measured, interpolated, or far from the area that the cap covers."""
    if not all(map(is_located, cap.channels)):
        return [Coverage(name, "unknown") for name in target.names]
    electrodes = wiring(cap)[0]
    measured, apart = matches(electrodes, target), angles(electrodes, target)
    points, found = directions(electrodes), []
    for row, (name, point) in enumerate(zip(target.names, directions(target), strict=True)):
        if row in measured:
            found.append(Coverage(name, "measured"))
            continue
        degrees = float(apart[row].min())
        far = degrees > FROM_NEAREST_DEGREES or _beyond_edge(point, points) > BEYOND_EDGE_DEGREES
        nearest = electrodes.names[apart[row].argmin()]
        found.append(Coverage(name, "far" if far else "interpolated", nearest, round(degrees, 1)))
    return found


def by_status(reaches: list[Coverage]) -> dict[str, list[str]]:
    """Return the targets' names under `measured`, `interpolated` and `far`."""
    statuses = ("measured", "interpolated", "far")
    return {status: [each.name for each in reaches if each.status == status] for status in statuses}


def _beyond_edge(point: np.ndarray, electrodes: np.ndarray) -> float:
    """Return the degrees from a point to the hull of the electrodes on its side of the head."""
    from scipy.optimize import nnls

    _, sine = nnls(electrodes[electrodes @ point > 0].T, point)
    return float(np.degrees(np.arcsin(min(sine, 1))))
