"""The pass over all samples, against plain NumPy."""

import math

import numpy as np
import pytest

from eegadapt_cli.preprocessing.quality import FLAT_SECONDS, scan


def scanned(data, rate):
    return scan(lambda start, stop: data[:, start:stop], *data.shape, rate)


@pytest.mark.parametrize("rate", [32, 41.5, 63, 128, 250, 1000])
def test_the_shortest_flat_stretch_is_found_wherever_it_starts(rate):
    shortest = math.ceil(FLAT_SECONDS * rate)
    for size in (shortest, shortest - 1):
        data = np.random.default_rng(0).standard_normal((shortest + 2, 2 * shortest + 1), "f4")
        for start, row in enumerate(data):
            row[start : start + size] = 5
        found = [each.tolist() for each in scanned(data, rate).flat]
        assert found == [[[at, at + size]] * (size == shortest) for at in range(len(data))]


def test_the_amplitude_is_numpys_despite_an_offset_or_a_spike():
    data = np.random.default_rng(0).normal(0, 1e-5, (3, 9, 2000)).astype("f4")
    data[1] += 0.3
    data[2, :, 0] = 1e-2
    expected = np.median(data.astype(float).std(axis=2), axis=1)
    np.testing.assert_allclose(scanned(data.reshape(3, -1), 2000).amplitude, expected, rtol=2e-3)
