"""Features of a frozen encoder behind a fixed matrix: computed once, for every seed and rerun."""

from collections.abc import Callable

from torch import nn

from eegadapt_cli.identity import digest, tensor_digest
from eegadapt_cli.progress import track
from eegadapt_cli.cache.entries import Cache, Entry
from eegadapt_cli.model.network import Body, Mixer
from eegadapt_cli.training.problem import Problem, rounded

VERSION = 1


def feature_entries(
    problem: Problem,
    mixer: Mixer,
    scaling: nn.Module,
    encoder_id: object,
    body: Callable[[], Body],
) -> list[Entry]:
    """Return one entry per recording. `body` is called only if some are missing."""
    blueprint, adaptation = problem.blueprint, problem.adaptation
    shared = digest(
        VERSION,
        blueprint.model,
        encoder_id,
        blueprint.n_times,
        blueprint.scaling,
        tensor_digest({name: value.cpu() for name, value in scaling.state_dict().items()}),
        problem.target_id,
    )
    cache, entries = Cache(problem.workspace.cache, "features"), []
    with track("Encoding", len(problem.labels)) as advance:
        for windows, group in zip(problem.entries, adaptation.group, strict=True):
            n_rows, n_sources, _ = windows.shape
            key = digest(shared, windows.key, rounded(adaptation.matrices[group, :, :n_sources]))
            entry = cache.get(key)
            if entry is None:
                batches = body().features(windows.blocks(), mixer.matrix(group, n_sources))
                entry = cache.put(key, n_rows, (batch.cpu().numpy() for batch in batches))
            entries.append(entry)
            advance(n_rows)
    return entries
