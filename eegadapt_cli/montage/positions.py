"""Positions from a named montage, a position file or a recording, brought into one frame."""

import os
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from eegadapt_cli.errors import UsageError
from eegadapt_cli.montage.cap import Montage, Position
from eegadapt_cli.montage.geometry import HEAD_RADIUS, align, fit_sphere, rounded
from eegadapt_cli.montage.resolve import site_labels
from eegadapt_cli.montage.standard import head_points, template
from eegadapt_cli.names import resolve
from eegadapt_cli.tables import read_table

MAX_FILE_BYTES = 1 << 20
_SAME = 1e-3  # metres from the template within which positions are the template
_PLAUSIBLE = 0.05  # metres that an electrode can be from the site that it is named after


class Misplaced(UsageError):
    """Positions that contradict the names of their electrodes."""


def load_montage(montage: str | os.PathLike[str]) -> Montage:
    """Read one of MNE's montages by its name, or a position file."""
    from mne.channels import get_builtin_montages, make_standard_montage

    if not isinstance(montage, str | os.PathLike):
        raise UsageError(
            "montage takes a name or a file. For a montage object, call set_montage on the data."
        )
    path = Path(montage).expanduser()
    if path.is_file():
        name, points = path.name, _file_points(path)
    elif path.suffix[1:].isalpha() or len(path.parts) > 1:
        raise UsageError(f"The position file {path} does not exist. Check --montage.")
    else:
        known = get_builtin_montages()
        old = {name.replace("colin27", "standard"): name for name in known}
        name = resolve("montage", str(montage), known, old | {"1020": "colin27_1020"})
        points = head_points(make_standard_montage(name))
    if positions := place(points, name):
        return Montage(name=name, positions=positions)
    raise UsageError(f"{name} has fewer than three usable positions. Check --montage.")


def table_points(path: Path) -> dict[str, np.ndarray]:
    """Read a table of `name`, `x`, `y` and `z`, such as a BIDS electrodes.tsv."""
    points = {}
    aliases = dict.fromkeys(("label", "labels", "ch_name", "channel", "electrode"), "name")
    for row in read_table(path, ("name", "x", "y", "z"), aliases=aliases):
        cells = [row[axis].replace(",", ".").replace("−", "-") for axis in "xyz"]
        if row["name"] in points:
            raise UsageError(f"{path}, line {row.line}: '{row['name']}' is listed twice.")
        try:
            points[row["name"]] = np.array(
                [np.nan if cell.lower() in ("", "n/a") else float(cell) for cell in cells]
            )
        except ValueError:
            raise UsageError(
                f"{path}, line {row.line}: x, y and z must be numbers, not {', '.join(cells)}."
            ) from None
    return points


def _file_points(path: Path) -> dict[str, np.ndarray]:
    from mne.channels import read_custom_montage

    if path.stat().st_size > MAX_FILE_BYTES:
        raise UsageError(f"{path} is over 1 MB, too large for a position file. Check --montage.")
    if path.suffix.lower() in (".csv", ".tsv"):
        return table_points(path)
    try:
        return head_points(read_custom_montage(path, verbose="error"))
    except Exception as error:
        raise UsageError(
            f"MNE cannot read the positions in {path} ({error}). "
            "A CSV file with the columns name, x, y and z works too."
        ) from error


def place(points: Mapping[str, np.ndarray], origin: str) -> dict[str, Position]:
    """Bring points of any origin and unit into the template's frame; return them by `Label.key`.

    Three or more 10-05 names fix the frame. Otherwise the axes are taken as they are, around the
    centre of the fitted sphere. A NaN or zero position is no position.
    """
    usable = {
        label: point
        for label, point in zip(site_labels(list(points)), points.values(), strict=True)
        if np.isfinite(point).all() and point.any() and not label.bipolar
    }
    labels, cloud = list(usable), np.array(list(usable.values()), float)
    if len({tuple(point) for point in cloud}) < 3:
        return {}
    named = [row for row, label in enumerate(labels) if label.site]
    if len({tuple(point) for point in cloud[named]}) < 3:
        # Fiducials and other extra rows of a file are not on the cap.
        numbered = cloud[[label.text[-1:].isdigit() for label in labels]]
        centre, radius = fit_sphere(numbered if len(np.unique(numbered, axis=0)) > 3 else cloud)
        cloud = (cloud - centre) * HEAD_RADIUS / radius
    else:
        sites = np.array([template()[labels[row].name] for row in named])
        cloud = align(cloud, cloud[named], sites)
        apart = np.linalg.norm(cloud[named] - sites, axis=1)
        if apart.max() > _PLAUSIBLE:
            raise Misplaced(
                f"The positions in {origin} contradict the electrodes' names: "
                f"{labels[named[apart.argmax()]].text} is {apart.max() * 100:.0f} cm from its site."
            )
        if apart.max() < _SAME:
            cloud[named] = sites
    return {label.key: rounded(point) for label, point in zip(labels, cloud, strict=True)}
