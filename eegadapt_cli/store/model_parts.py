"""A run's model as its files hold it. This module does not import torch."""

import json

import numpy as np
import safetensors.numpy
from safetensors import safe_open

from eegadapt_cli.adapters.fitted import FittedAdapter
from eegadapt_cli.adapters.storage import AdapterRecord, from_arrays, to_arrays
from eegadapt_cli.backbones.registry import MODELS
from eegadapt_cli.model.config import ModelConfig
from eegadapt_cli.store import migration
from eegadapt_cli.store.records import Run
from eegadapt_cli.store.runs import ADAPTER, CONFIG, WEIGHTS, Runs


def read_config(stored: Runs, run: Run) -> ModelConfig:
    return ModelConfig.model_validate(migration.model_config(_config_fields(stored, run), run))


def read_weights(stored: Runs, run: Run, name: str = WEIGHTS) -> dict[str, np.ndarray]:
    return migration.weights(safetensors.numpy.load_file(stored.file(run, name)), run)


def read_adapter(stored: Runs, run: Run) -> FittedAdapter:
    """Return the run's adapter with the matrices that it was trained with."""
    backbone = MODELS[MODELS.resolve(run.spec.model)]
    if ADAPTER not in stored.kept(run):
        fields, weights = _config_fields(stored, run), read_weights(stored, run)
        return migration.adapter(fields, run, stored.mixing(run), weights)
    with safe_open(stored.file(run, ADAPTER), "numpy") as file:
        record, names = AdapterRecord.model_validate_json(file.metadata()["adapter"]), file.keys()
        return from_arrays(record, {name: file.get_tensor(name) for name in names}, backbone)


def adapter_bytes(adapter: FittedAdapter) -> bytes:
    """Return the file that `read_adapter` reads."""
    record, arrays = to_arrays(adapter)
    return safetensors.numpy.save(arrays, {"adapter": record.model_dump_json()})


def _config_fields(stored: Runs, run: Run) -> migration.Fields:
    return json.loads(stored.file(run, CONFIG).read_bytes())
