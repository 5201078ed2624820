"""Our spherical splines against MNE's."""

import subprocess
import sys

import mne
import numpy as np
import pytest

from eegadapt_cli.adapters.splines import spline_matrix


@pytest.mark.parametrize(
    ("n_sources", "twice"), [(1, False), (3, False), (19, False), (19, True), (256, False)]
)
def test_the_matrix_is_the_one_that_interpolate_bads_applies(n_sources, twice):
    points = np.random.default_rng(0).normal(size=(n_sources + 30, 3))
    points[:n_sources, 2] = abs(points[:n_sources, 2])  # some targets lie far below the cap
    if twice:
        points[1] = points[0]
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    info = mne.create_info(len(points), 100, "eeg")
    places = dict(zip(info.ch_names, 0.09 * points, strict=True))
    impulses = mne.io.RawArray(np.eye(len(points), n_sources), info)
    impulses.set_montage(mne.channels.make_dig_montage(places, coord_frame="head"))
    impulses.info["bads"] = info.ch_names[n_sources:]
    expected = impulses.interpolate_bads(origin=(0, 0, 0)).get_data()[n_sources:]
    found = spline_matrix(points[:n_sources], points[n_sources:])
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-9)


def test_splines_need_no_mne():
    script = """
import sys
sys.modules["mne"] = None
from eegadapt_cli.adapters.splines import ssi
from eegadapt_cli.montage.cap import Cap, Channel
def cap(name, *position):
    return Cap(channels=(Channel(name=name, standard=True, position=position),))
assert abs(ssi(cap("Cz", 0, 0, 0.1), cap("T8", 0.1, 0, 0)).item() - 1) < 1e-12
"""
    subprocess.run([sys.executable, "-c", script], check=True)
