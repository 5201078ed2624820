import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from made_caps import (
    BANANA,
    CENTRAL,
    EIGHT,
    FULL,
    applied,
    bipolar,
    built,
    cap_of,
    fitted,
    matrix_of,
    numbered,
    on_sphere,
    recording_of,
    relative_error,
    windows_of,
)

from eegadapt_cli.adapters.registry import ADAPTERS, Adapter, Recipe
from eegadapt_cli.backbones.registry import MODELS
from eegadapt_cli.cache.entries import Cache
from eegadapt_cli.errors import EegadaptError, UsageError
from eegadapt_cli.montage.cap import Cap, Channel
from eegadapt_cli.montage.standard import template

EVERY = [
    *("native", "conv1d", "ssi", "omneeg", "riemannian", "kriging", "harmonic-fit", "euclidean"),
    *("zero-fill", "kriging+riemannian", "native+euclidean", "ssi+conv1d", "riemannian+conv1d"),
    *("omneeg+bridge", "kriging+conv1d"),
]


def model_input(name, cap, windows, **options):
    """What the model gets, with a learned layer somewhere in its training."""
    result = built(name, [recording_of(cap, windows)], **options)
    matrix = result.matrices[0]
    if result.basis is not None:
        delta = np.random.default_rng(0).normal(0, 0.1, (len(matrix), len(result.basis[0])))
        matrix = matrix + delta @ result.basis[0]
    return matrix @ windows


@pytest.mark.parametrize("name", EVERY)
@pytest.mark.parametrize(("names", "bad"), [(EIGHT, ""), (CENTRAL, "C3"), (FULL, "")])
def test_the_amplifiers_reference_changes_nothing(name, names, bad):
    cap = cap_of(names, bad)
    windows = windows_of(cap)
    expected = model_input(name, cap, windows)
    elsewhere = 3e-5 * np.random.default_rng(1).normal(size=windows[:, :1].shape)
    for reference in (windows[:, :1], windows.mean(axis=1, keepdims=True), elsewhere):
        moved = (windows - reference).astype("float32")
        assert relative_error(model_input(name, cap, moved), expected) < 1e-4
    np.testing.assert_allclose(matrix_of(name, cap).sum(axis=0), 0, atol=1e-6)


@pytest.mark.parametrize("name", ["riemannian", "euclidean", "kriging", "kriging+riemannian"])
def test_volts_and_microvolts_give_the_same_result(name):
    cap = cap_of(EIGHT)
    volts = windows_of(cap)
    factor = 1 if Recipe.parse(name).recentres else 1e6
    scaled = model_input(name, cap, volts * 1e6)
    assert relative_error(scaled, factor * model_input(name, cap, volts)) < 1e-7


@pytest.mark.parametrize("seed", range(6))
def test_any_cap_gives_finite_input_whatever_its_order(seed):
    random = np.random.default_rng(seed)
    others = sorted(set(template()) - {"Cz", "M1", "M2"})
    cap = cap_of(" ".join(["Cz", *random.choice(others, (0, 1, 2, 5, 20, 60)[seed], False)]))
    order = random.permutation(len(cap.channels))
    shuffled, windows = Cap(channels=tuple(cap.channels[at] for at in order)), windows_of(cap)
    for name in ("ssi", "omneeg", "harmonic-fit", "kriging", "riemannian", "zero-fill"):
        expected = model_input(name, cap, windows)
        assert 1e-7 < expected.std() < 1e-3
        assert relative_error(model_input(name, shuffled, windows[:, order]), expected) < 1e-6


@pytest.mark.parametrize("name", sorted(set(EVERY) - {"zero-fill"}))
@pytest.mark.parametrize("chains", [BANANA, "Fpz Cz, Pz Oz", "Fpz Cz"])
def test_bipolar_caps_are_usable(name, chains):
    cap = bipolar(chains)
    result = built(name, [recording_of(cap)])
    if name == "conv1d":
        np.testing.assert_array_equal(result.basis[0], np.eye(len(cap.channels)))
        assert fitted(name, [cap]).builder.initial_spread().all()
    else:
        independent = np.linalg.matrix_rank(windows_of(cap)[0])
        assert (
            np.linalg.matrix_rank(result.matrices[0] @ windows_of(cap)[0], rtol=1e-9) == independent
        )


@pytest.mark.parametrize("name", ["native", "ssi", "conv1d"])
def test_a_cap_of_two_channels_keeps_its_reference(name):
    cap = cap_of("C3 C4")
    assert (matrix_of(name, cap) == matrix_of(name, cap, reference="recorded")).all()


@pytest.mark.parametrize("model", ["cbramod", "eegpt", "luna"])
def test_adapters_that_give_the_same_input_have_the_same_matrix_and_target(model):
    first, *others = (
        fitted(name, [cap_of(FULL)], model) for name in ("ssi", "native", "kriging", "zero-fill")
    )
    assert first.target.names == MODELS[model].electrodes
    recordings = [recording_of(cap_of(FULL))]
    for other in others:
        assert other.target == first.target
        matrices = [applied(each, recordings).matrices.round(9) for each in (first, other)]
        np.testing.assert_array_equal(*matrices)


def test_native_names_what_a_model_cannot_take(caplog):
    cap = Cap(channels=(*cap_of("C3 Cz C4 Iz").channels, Channel(name="X1")))
    assert fitted("native", [cap], "eegpt").target.names == ("C3", "Cz", "C4")
    built("native", [recording_of(cap)], "eegpt")
    assert "out Iz, X1: EEGPT does not know" in caplog.text
    assert fitted("native", [cap], "luna").target.names == ("C3", "Cz", "C4", "Iz")
    built("native", [recording_of(cap)], "luna")
    assert "out X1: LUNA needs one position" in caplog.text
    with pytest.raises(UsageError, match=r"none for X1\. Give positions with --montage"):
        matrix_of("ssi", cap)


@pytest.mark.parametrize(
    ("name", "model", "caps", "message"),
    [
        ("native", "bendr", [cap_of(FULL)], "no native adapter.*work here: conv1d, ssi"),
        ("native", "luna", [cap_of(FULL), cap_of(EIGHT)], "needs one cap"),
        ("native", "luna", [numbered(8)], "--montage.*work here: conv1d"),
        ("native", "eegpt", [bipolar(BANANA)], "does not know.*work here: conv1d, ssi"),
        ("zero-fill", "bendr", [bipolar(BANANA)], "goes by name"),
        *((name, "bendr", [numbered(8)], "--montage") for name in ("ssi", "omneeg", "euclidean")),
    ],
)
def test_what_cannot_run_is_refused_with_what_can(name, model, caps, message):
    with pytest.raises(UsageError, match=message):
        built(name, [recording_of(cap) for cap in caps], model)


def test_conv1d_starts_from_matching_names_with_noise_elsewhere():
    adapter = fitted("conv1d", [cap_of(EIGHT)], "bendr", reference="recorded")
    matrix = applied(adapter, [recording_of(cap_of(EIGHT))]).matrices[0]
    for name, row, spread in zip(
        adapter.target.names, matrix, adapter.builder.initial_spread()[0], strict=True
    ):
        assert row.tolist() == [name == source for source in cap_of(EIGHT).names]
        assert (spread > 0).all() == (name not in EIGHT.split())


def test_no_recording_meets_an_untrained_layer():
    nine = cap_of(EIGHT + " Cz")
    caps = [cap_of(FULL), cap_of(EIGHT), cap_of(FULL, bad="Cz"), nine]
    adapter = fitted("conv1d", caps[:3], "bendr")
    result = applied(adapter, map(recording_of, caps))
    assert adapter.builder.training_caps == tuple(caps[:2])
    assert result.layer[result.group].tolist() == [0, 1, 0, 1]
    assert not adapter.builder.initial_spread()[1, :, 8:].any()
    repaired = result.basis[result.group[2], :, :18] @ windows_of(caps[2])
    np.testing.assert_allclose(
        repaired, matrix_of("ssi", caps[2], model=None) @ windows_of(caps[2]), atol=1e-15
    )


def test_a_run_keeps_its_target_on_another_cap():
    adapter = fitted("native", [cap_of(CENTRAL)], "luna")
    trained, new = (applied(adapter, [recording_of(cap_of(names))]) for names in (CENTRAL, FULL))
    truth = trained.matrices[0] @ windows_of(cap_of(CENTRAL))
    assert relative_error(new.matrices[0] @ windows_of(cap_of(FULL)), truth) < 0.35


def test_a_bipolar_run_gets_exact_pairs_from_a_referential_recording():
    new = applied(fitted("conv1d", [bipolar(BANANA)]), [recording_of(cap_of(FULL))])
    assert (
        relative_error(new.basis[0] @ windows_of(cap_of(FULL)), windows_of(bipolar(BANANA))) < 1e-9
    )


def test_without_positions_a_bad_channel_is_zero_and_another_cap_is_refused(caplog):
    result = built("conv1d", [recording_of(numbered(6)), recording_of(numbered(6, bad=[2]))])
    assert result.basis[1].any(axis=1).tolist() == [True, True, False, True, True, True]
    assert "set to zero, not interpolated: Ch2" in caplog.text
    with pytest.raises(UsageError, match=r"Ch4, Ch5.*--montage"):
        applied(fitted("conv1d", [numbered(6)]), [recording_of(numbered(4))])


def test_a_channel_that_training_never_saw_stays_out_at_test_time(caplog):
    caps = [numbered(6, bad=[2]), numbered(6)]
    result = applied(fitted("conv1d", caps[:1]), map(recording_of, caps))
    np.testing.assert_allclose(result.basis[1, :, 2], 0, atol=1e-15)
    assert "leaves out Ch2: not in the training cap" in caplog.text


def test_digitised_copies_of_a_net_are_one_cap_but_other_nets_with_its_names_are_not():
    points = np.array([channel.position for channel in cap_of(FULL).channels])
    jittered = points + np.random.default_rng(0).normal(0, 0.003, points.shape)
    recordings = [recording_of(on_sphere(each)) for each in (points, jittered, points[::-1])]
    result = built("conv1d", recordings)
    assert result.layer[result.group].tolist() == [0, 0, 1]


@pytest.mark.parametrize(("name", "width"), [("ssi", 19), ("omneeg", 25), ("riemannian", 19)])
def test_a_bridge_is_one_shared_layer_that_starts_as_the_fixed_matrix(name, width):
    recordings = [recording_of(cap_of(EIGHT)), recording_of(cap_of(CENTRAL), subject="b")]
    result = built(name, recordings, "bendr", bridge=True)
    assert (result.matrices == built(name, recordings, "bendr").matrices).all()
    adapter = fitted(name, [each.cap for each in recordings], "bendr", bridge=True)
    np.testing.assert_array_equal(adapter.builder.initial_spread(), np.zeros((1, 19, width)))


def test_fits_are_cached_by_what_they_depend_on(tmp_path):
    cache, cap, reads = Cache(tmp_path, "matrices"), cap_of(EIGHT), []

    def fit(name, key="k", version=1, subject="a", model="cbramod", **recipe):
        data = SimpleNamespace(
            key=key,
            shape=windows_of(cap).shape,
            blocks=lambda: reads.append(1) or [windows_of(cap)],
        )
        recording = replace(recording_of(cap, subject=subject), data=data)
        return built(name, [recording], model, cache=(cache, version), **recipe).matrices

    assert (fit("riemannian") == fit("riemannian+conv1d", subject="renamed")).all()
    assert len(reads) == 1
    fit("riemannian", key="other")
    fit("riemannian", key=None)
    fit("riemannian", version=2)
    fit("riemannian", reference="recorded")
    fit("riemannian", model="bendr")
    fit("euclidean")
    assert (len(reads), len(cache.paths())) == (7, 6)


def test_a_new_adapter_is_one_function_and_one_line(tmp_path, monkeypatch):
    source = tmp_path / "lab_adapter.py"
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(ADAPTERS._entries, "lab", Adapter("ours", "lab_adapter:first"))

    def run(body):
        source.write_text(f"import numpy as np\ndef first(source, target):\n    return {body}\n")
        sys.modules.pop("lab_adapter", None)
        return matrix_of("lab", cap_of(EIGHT), reference="recorded")

    assert run("np.eye(19, 8)")[0, 0] == 1
    assert run("2 * np.eye(19, 8)")[0, 0] == 2
    with pytest.raises(EegadaptError, match=r"lab_adapter:first must return .* \(19, 8\)"):
        run("np.eye(8)")


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("OmnEEG", "omneeg"),
        ("Harmonic_Fit", "harmonic-fit"),
        ("SSI + Riemannian", "riemannian"),
        ("kriging+euclidean+Conv1D", "kriging+euclidean+conv1d"),
    ],
)
def test_names_have_one_spelling(typed, name):
    assert Recipe.parse(typed) == Recipe.parse(name)
    assert Recipe.parse(typed).name == name


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("krigin", "Did you mean 'kriging'"),
        ("conv1d+riemannian", r"as in 'riemannian\+conv1d'"),
        ("ssi+kriging", "at most one"),
    ],
)
def test_wrong_names_get_a_hint(typed, message):
    with pytest.raises(UsageError, match=message):
        Recipe.parse(typed)


def test_the_registry_imports_nothing_heavy():
    code = (
        "import sys, eegadapt_cli.adapters.registry as r; r.Recipe.parse('riemannian');"
        "assert not {'numpy', 'pydantic', 'mne'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
