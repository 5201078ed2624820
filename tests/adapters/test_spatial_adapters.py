import mne
import numpy as np
import pytest
from made_caps import (
    BANANA,
    CENTRAL,
    EIGHT,
    FULL,
    bipolar,
    built,
    cap_of,
    fitted,
    matrix_of,
    on_sphere,
    recording_of,
    relative_error,
    windows_of,
)
from scipy.integrate import lebedev_rule

from eegadapt_cli.adapters.covariance import Covariance
from eegadapt_cli.adapters.harmonics import harmonics_at
from eegadapt_cli.adapters.kriging import Kernel, fit, uncertainty
from eegadapt_cli.adapters.referencing import recover, wiring
from eegadapt_cli.adapters.sites import directions
from eegadapt_cli.backbones.description import TEN_TWENTY
from eegadapt_cli.montage.cap import Cap
from eegadapt_cli.montage.standard import standard_cap

TARGET = standard_cap(TEN_TWENTY)


@pytest.mark.parametrize("names", [EIGHT, CENTRAL])
def test_splines_equal_mne_interpolating_bad_channels(names):
    cap = cap_of(names)
    missing = [channel for channel in TARGET.channels if channel.name not in cap.names]
    both = Cap(channels=(*cap.channels, *missing))
    raw = mne.io.RawArray(windows_of(both)[0], mne.create_info(both.names, 200, "eeg"))
    places = {channel.name: channel.position for channel in both.channels}
    raw.set_montage(mne.channels.make_dig_montage(places, coord_frame="head"))
    measured = raw.get_data(list(cap.names))
    raw.info["bads"] = [channel.name for channel in missing]
    expected = raw.interpolate_bads(origin=(0, 0, 0)).get_data(list(TEN_TWENTY))
    matrix = matrix_of("ssi", cap, model=None, reference="recorded")
    assert relative_error(matrix @ measured, expected) < 1e-7


@pytest.mark.parametrize("name", ["ssi", "kriging"])
def test_interpolation_copies_what_was_measured_and_rows_sum_to_one(name):
    cap = cap_of(EIGHT)
    matrix = matrix_of(name, cap, model=None, reference="recorded")
    np.testing.assert_allclose(matrix.sum(axis=1), 1, atol=1e-9)
    assert (matrix[[TEN_TWENTY.index(site) for site in cap.names]] == np.eye(8)).all()


def test_a_vendor_name_that_looks_like_a_site_is_not_copied():
    cap = cap_of(CENTRAL)
    renamed = {"C3": "other", "POz": "C3"}
    channels = [
        c.model_copy(update={"name": renamed.get(c.name, c.name), "standard": False})
        for c in cap.channels
    ]
    matrix = matrix_of("ssi", Cap(channels=tuple(channels)), model=None, reference="recorded")
    assert matrix[TEN_TWENTY.index("C3")].argmax() == cap.names.index("C3")


def test_harmonics_are_orthonormal():
    points, weights = lebedev_rule(11)
    values = harmonics_at(on_sphere(0.09 * points.T))
    np.testing.assert_allclose(values.T * weights @ values, np.eye(25), atol=1e-12)


def spiral(count):
    z, turn = 1 - (2 * np.arange(count) + 1) / count, np.arange(count) * np.pi * (3 - 5**0.5)
    return np.column_stack([np.sqrt(1 - z**2) * np.cos(turn), np.sqrt(1 - z**2) * np.sin(turn), z])


@pytest.mark.parametrize("count", [128, 512])
def test_omneeg_finds_a_known_field_at_any_channel_count(count):
    def field(points):
        x, y, z = points.T
        return 2 * z + 3 * x * y

    cap = on_sphere(0.09 * spiral(count))
    result = built("omneeg", [recording_of(cap)], None)
    expected = dict.fromkeys(fitted("omneeg", [cap], None).target.names, 0.0)
    expected |= {"Y(1,0)": 2 * (4 * np.pi / 3) ** 0.5, "Y(2,-2)": 3 * (4 * np.pi / 15) ** 0.5}
    values = field(spiral(count))
    np.testing.assert_allclose(result.matrices[0] @ values, list(expected.values()), atol=0.05)
    back = matrix_of("omneeg", cap, model="bendr", reference="recorded") @ values
    assert relative_error(back, field(directions(TARGET))) < 0.02


def test_fitted_harmonics_agree_between_caps_where_projected_ones_do_not():
    def disagreement(name):
        one, other = (
            matrix_of(name, cap, model=None, reference="recorded") @ directions(cap) @ [1, 2, 0]
            for cap in (cap_of(CENTRAL), cap_of(FULL))
        )
        return relative_error(one, other)

    assert disagreement("harmonic-fit") < 0.4 < 0.7 < disagreement("omneeg")


def test_zero_fill_keeps_missing_electrodes_at_zero():
    cap = cap_of(EIGHT)
    windows = windows_of(cap)
    output = matrix_of("zero-fill", cap, model=None) @ windows
    rows = [TEN_TWENTY.index(name) for name in cap.names]
    np.testing.assert_allclose(output[:, rows], windows - windows.mean(axis=1, keepdims=True))
    assert not np.delete(output, rows, axis=1).any()
    assert not np.delete(matrix_of("zero-fill+riemannian", cap, model=None), rows, axis=0).any()


def test_connected_pairs_give_the_referential_signals_back():
    cap, electrodes = bipolar(BANANA + ", C3 Cz C4"), cap_of(FULL)
    expected = matrix_of("ssi", electrodes) @ windows_of(electrodes)
    assert relative_error(matrix_of("ssi", cap) @ windows_of(cap), expected) < 1e-9


def test_a_double_banana_keeps_its_pairs_and_estimates_the_offsets(caplog):
    cap = bipolar(BANANA)
    (electrodes, recovery), wires = recover(cap), wiring(cap)[1]
    pairs, truth = windows_of(cap), windows_of(electrodes)
    np.testing.assert_allclose(wires @ recovery @ pairs, pairs, atol=1e-15)
    truth -= truth.mean(axis=1, keepdims=True)
    plain = relative_error(np.linalg.pinv(wires) @ pairs, truth)
    assert relative_error(recovery @ pairs, truth) < 0.7 * plain
    matrix_of("ssi", cap)
    assert "3 separate chains" in caplog.text


def test_kriging_fits_a_known_kernel_and_knows_its_error():
    cap = cap_of(CENTRAL + " Fp1 Fp2 F7 F8 T7 T8 O1 O2")
    true = Kernel(np.array([1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.2, 0.03, 0.01]), {"C1": 1.0})
    joint = 4e-10 * true.over(Cap(channels=cap.channels + standard_cap(["P7"]).channels))
    seen = Covariance(cap, joint[:-1, :-1], 1)
    noise = fit([seen]).noise
    assert noise.pop("C1") > 10 * max(noise.values())

    windows = np.linalg.cholesky(joint) @ np.random.default_rng(0).normal(size=(20, 31, 500))
    row = TEN_TWENTY.index("P7")
    matrix = matrix_of("kriging", cap, windows[:, :-1], None, reference="recorded")
    actual = np.std(matrix[row] @ windows[:, :-1] - windows[:, -1])
    expected = uncertainty(seen, TARGET)
    assert expected[row] == pytest.approx(actual, rel=0.15)
    assert expected[TEN_TWENTY.index("Cz")] == pytest.approx(0, abs=1e-12)


def test_kriging_beats_splines_on_a_recording_it_was_not_tuned_on(data):
    raw = mne.io.read_raw_edf(data / "eegmat" / "Subject20_1.edf", preload=True)
    raw.pick(range(19)).filter(0.5, 45)
    names = standard_cap(label.removeprefix("EEG ") for label in raw.ch_names).names
    by_name = dict(zip(names, raw.get_data(), strict=True))
    cap = cap_of(EIGHT)
    windows, truth = (np.array([by_name[n] for n in each]) for each in (cap.names, TEN_TWENTY))
    ssi, kriging = (
        relative_error(
            matrix_of(n, cap, windows[None], None, reference="recorded") @ windows, truth
        )
        for n in ("ssi", "kriging")
    )
    assert kriging**2 < 0.6 * ssi**2
