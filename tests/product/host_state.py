"""Run by `test_host_process.py`: prints, as JSON, which step changed which setting of a process.

Its argument is a folder with the recordings of `made_lab.write_lab`.
The libraries that a user's script imports anyway are loaded first. What they set is their own.
"""

import json
import logging
import os
import pkgutil
import random
import signal
import sys
import warnings
from contextlib import redirect_stdout, suppress
from functools import partial
from importlib import import_module
from pathlib import Path

import matplotlib
import mne
import numpy as np
import sklearn
import threadpoolctl
import torch
from made_jobs import maps_large_blocks

for _library in "pandas", "scipy.signal", "scipy.stats", "sklearn.linear_model", "zarr":
    import_module(_library)
import_module("torch._dynamo")  # any export loads it, and it names its cache in the environment


def settings():
    loggers = map(
        logging.getLogger, ("", "eegadapt", "mne", "py.warnings", "submitit", "torch.onnx")
    )
    pools = threadpoolctl.threadpool_info()
    return {
        "allocator": maps_large_blocks(),
        "threads": (torch.get_num_threads(), sorted({pool["num_threads"] for pool in pools})),
        "warnings": [*map(repr, warnings.filters), warnings.showwarning],
        "logging": [
            (each.level, each.propagate, each.disabled, *each.handlers) for each in loggers
        ],
        "log file": log_file.stream is not None,
        "matplotlib": dict(dict.items(matplotlib.rcParams)),  # does not resolve the backend
        "environment": dict(os.environ),
        "folder": sorted(Path.cwd().iterdir()),
        "path": list(sys.path),
        "signals": [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        "random": random.getstate(),
        "numpy random": repr(np.random.get_state()[1].tolist()) + repr(np.random.get_state()[2:]),
        "torch random": torch.get_rng_state().tolist(),
        "numpy": (np.geterr(), np.get_printoptions()),
        "sklearn": sklearn.get_config(),
        "torch": (
            torch.get_default_dtype(),
            torch.is_grad_enabled(),
            torch.get_float32_matmul_precision(),
            torch.are_deterministic_algorithms_enabled(),
        ),
    }


def difference(before, after):
    if isinstance(before, dict):
        before, after = list(before.items()), list(after.items())
    if isinstance(before, list):
        before, after = [x for x in before if x not in after], [x for x in after if x not in before]
    return f"{before!r:.300} -> {after!r:.300}"


def use_encoders():
    import eegadapt_cli
    from eegadapt_cli.hardware import computing

    for model in "luna", "eegnet":
        encoder = eegadapt_cli.load_encoder(model, weights="random", n_times=80)
        with computing(threads=1):
            encoder.train()(torch.randn(2, 19, 80)).sum().backward()


def calls(eeg, folder):
    """Yield the steps of a small study, none of which needs a download."""
    at, recording = {"workspace": folder / "workspace"}, folder / "p0_open_raw.fif"
    quick = {"model": "eegnet", "epochs": 1, "seeds": 1, "threads": 1, "workers": 1}
    yield "inspect()", lambda: eeg.inspect(recording, plot=folder / "cap.png", **at)
    yield "prepare()", lambda: eeg.prepare("lab", manifest=folder / "manifest.csv", window=2, **at)
    yield "adapt()", lambda: eeg.adapt("lab", "riemannian", model="cbramod", **at)
    yield "train()", lambda: eeg.train(**quick, **at)
    yield "predict()", lambda: eeg.predict("eegnet", recording, force=True, **at)
    yield "report()", lambda: eeg.report(folder / "report.html", **at)
    yield "export()", lambda: eeg.export("eegnet", folder / "model.onnx", **at)
    file, untrained = folder / "model.safetensors", {"model": "bendr", "weights": "random"}
    yield "export() of a model file", lambda: eeg.export("eegnet", file, **at)
    yield "load_model()", lambda: eeg.load_model(file).predict(recording, force=True)
    yield "embed()", lambda: eeg.embed(recording, out=folder / "features.npz", **untrained)
    raw = mne.io.read_raw(recording, verbose="error")
    epochs, y = mne.make_fixed_length_epochs(raw, 2, verbose="error"), [0, 1] * 3
    yield "ChannelAdapter", lambda: eeg.ChannelAdapter("conv1d").fit_transform(epochs)
    yield "Embedder", lambda: eeg.Embedder(**untrained).fit_transform(epochs)
    yield "Classifier", lambda: eeg.Classifier("eegnet", epochs=1).fit(epochs, y).predict(epochs)
    yield "Regressor", lambda: eeg.Regressor("tangent").fit(epochs, y).predict(epochs)


def steps():
    yield "import eegadapt_cli", lambda: import_module("eegadapt_cli")
    package = sys.modules["eegadapt_cli"]
    for name in package.__all__:
        yield name, partial(getattr, package, name)
    for module in pkgutil.walk_packages(package.__path__, "eegadapt_cli."):
        if module.name != "eegadapt_cli.__main__":
            yield module.name, partial(import_module, module.name)
    yield "using encoders", use_encoders
    yield from calls(package, Path(sys.argv[1]))
    yield "the command", run_the_command


def run_the_command():
    sys.argv = ["eegadapt", "--version"]
    with suppress(SystemExit), redirect_stdout(sys.stderr):
        import_module("eegadapt_cli.cli.app").main()


# Configuring `logging` anew closes every handler, and one like this never opens again.
log_file = logging.FileHandler(os.devnull, "w")
logging.getLogger().addHandler(log_file)
mne.set_log_level("debug")
changes, errors, before = {}, {}, settings()
for step, action in steps():
    try:
        action()
    except Exception as error:
        errors[step] = repr(error)
    after = settings()
    if changed := {k: difference(before[k], after[k]) for k in before if before[k] != after[k]}:
        changes[step] = changed
    before = after
print(json.dumps({"changes": changes, "errors": errors}))
