"""Does fine-tuning in bfloat16 change scores more than another seed does?

    python -m benchmarks.precision DATA [MODEL...]

Prints the table of docs/performance.md. It needs hardware with bfloat16. Untrained encoders learn
no diagnosis in minutes, so the task is one that the signal determines: is a real window's share
of power below 4 Hz above the median?
"""

import sys
from itertools import combinations, product
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from scipy.io import loadmat
from scipy.signal import butter, periodogram, sosfiltfilt
from sklearn.metrics import balanced_accuracy_score

from benchmarks.tasks import ADHD_CHANNELS, adhd
from eegadapt_cli import Classifier
from eegadapt_cli.backbones.registry import PAPER_MODELS
from eegadapt_cli.progress import muted

RATE, PER_CHILD = 128, 5
SEEDS = {"neurogpt": 4, "eegpt": 4}  # these are slow. The others take 10
OWN = {"eegpt": {"scaling": "zscore"}}  # in millivolts, its untrained encoder learns nothing
TRAINING = {"regime": "sft", "weights": "random", "lr": 2e-4, "epochs": 3, "batch_size": 16}
INPUT = {"channels": ADHD_CHANNELS, "sfreq": RATE, "band": None, "screen": False}


def task(data: Path, seconds: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return windows in volts, their labels, and their children."""
    windows, length = [], round(seconds * RATE)
    for row in adhd(data):
        signal = 1e-7 * loadmat(row["path"])[row["subject"]].T
        signal = sosfiltfilt(butter(2, 1, "highpass", fs=RATE, output="sos"), signal)
        starts = np.linspace(0, signal.shape[1] - length, PER_CHILD + 2)[1:-1].astype(int)
        windows += [signal[:, start : start + length] for start in starts]
    x = np.array(windows)
    hertz, power = periodogram(x - x.mean(1, keepdims=True), RATE)
    slow = (power[..., hertz < 4].sum(-1) / power.sum(-1)).mean(1)
    return x, slow > np.median(slow), np.arange(len(x)) // PER_CHILD


def chances(
    model: str, precision: str, seed: int, x: np.ndarray, y: np.ndarray, children: np.ndarray
) -> np.ndarray:
    """Return the probabilities of every third child, from a model of the others."""
    test = children % 3 == 0
    options = TRAINING | INPUT | OWN.get(model, {})
    classifier = Classifier(model, precision=precision, random_state=seed, **options)
    with muted():
        classifier.fit(x[~test], y[~test], validation=children[~test] % 15 == 1)
        return classifier.predict_proba(x[test])[:, 1]


def row(data: Path, model: str) -> str:
    x, y, children = task(data, 0.5 if model == "eegpt" else 2)
    runs = product(("fp32", "bf16"), range(SEEDS.get(model, 10)))
    found = Parallel(-1)(delayed(chances)(model, *run, x, y, children) for run in runs)
    scores = [100 * balanced_accuracy_score(y[children % 3 == 0], each > 0.5) for each in found]
    means = [f"{each.mean():.1f}" for each in np.split(np.array(scores), 2)]
    return f"| {' | '.join([model, *means, *_changes(scores, '.1f'), *_changes(found, '.3f')])} |"


def _changes(values: list, spec: str) -> tuple[str, str]:
    """Return the mean change with the precision, and that between two seeds in float32."""
    exact, quick = np.split(np.array(values), 2)
    by_seed = np.mean([np.abs(one - other) for one, other in combinations(exact, 2)])
    return format(np.abs(exact - quick).mean(), spec), format(by_seed, spec)


if __name__ == "__main__":
    print(
        "| model | float32 | bfloat16 | score, by precision | by seed "
        "| probability, by precision | by seed |\n|---|--:|--:|--:|--:|--:|--:|"
    )
    for name in sys.argv[2:] or PAPER_MODELS:
        print(row(Path(sys.argv[1]), name), flush=True)
