"""The device, threads and precision that a process computes with."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Literal

import torch

from eegadapt_cli.errors import UsageError


def device_named(name: str) -> torch.device:
    """Return the device for `auto`, `cpu`, `cuda` or `cuda:N`."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name)
    except RuntimeError:
        device = None
    if device is None or device.type not in ("cpu", "cuda"):
        raise UsageError(f"Unknown device '{name}'. Use auto, cpu, cuda or cuda:N.")
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise UsageError(
            f"There is no device '{name}': torch sees {torch.cuda.device_count()} GPUs. "
            "Use --device cpu, or install a torch build that fits your driver."
        )
    return device


def devices_named(names: list[str]) -> list[str]:
    """Return the devices to spread workers over. `auto` and `cuda` stand for every GPU."""
    devices = [device_named(name) for name in names or ["auto"]]
    if devices == [torch.device("cuda")]:
        return [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    return list(map(str, devices))


def resolve_precision(
    wanted: Literal["auto", "fp32", "bf16"], device: torch.device, *, backward: bool
) -> Literal["fp32", "bf16"]:
    """Return the precision to compute in.

    `auto` is bfloat16 where the hardware has it and gradients pass through an encoder.
    """
    if wanted != "auto":
        return wanted
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device) >= (8, 0)
    else:
        native = _cpu_has_bf16()
    return "bf16" if native and backward else "fp32"


def _cpu_has_bf16() -> bool:
    if hasattr(torch.cpu, "get_capabilities"):
        return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.cpu._is_avx512_bf16_supported()  # only in releases that have no public way


@contextmanager
def computing(threads: int | None = None) -> Iterator[None]:
    """Set the thread count for a block, and leave the caller's random state as it was."""
    gpus = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
    with ExitStack() as stack:
        stack.enter_context(torch.random.fork_rng(devices=gpus))
        if threads:
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(threads)
        yield


@contextmanager
def full_precision() -> Iterator[None]:
    """Keep a GPU's convolutions in float32. Its default, TF32, moves BENDR's features by 0.1%."""
    cudnn = torch.backends.cudnn
    with cudnn.flags(
        enabled=cudnn.enabled,
        benchmark=cudnn.benchmark,
        deterministic=cudnn.deterministic,
        allow_tf32=False,
    ):
        yield


def seed_torch(seed: int, device: torch.device) -> None:
    """Seed the CPU's generator and this device's. `torch.manual_seed` would seed every GPU."""
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        with torch.cuda.device(device):
            torch.cuda.manual_seed(seed)
