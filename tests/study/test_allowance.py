"""Cores and memory, as schedulers, containers and users limit them."""

import os
from types import SimpleNamespace

import psutil
import pytest

from eegadapt_cli import allowance
from eegadapt_cli.cache.rows import memory_budget
from eegadapt_cli.study import resources
from eegadapt_cli.study.jobs import Slot
from eegadapt_cli.study.local import InProcess
from eegadapt_cli.study.resources import Resources, jobs_at_once, local_slots, threads_per_job

GB = 2**30


@pytest.fixture(autouse=True)
def cgroups(monkeypatch, tmp_path):
    """A node of 32 cores with two threads each and 256 GB. The value writes its cgroups."""
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)), raising=False)
    monkeypatch.setattr(psutil, "cpu_count", lambda logical: 32)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=256 * GB))
    monkeypatch.setattr(allowance, "_MEMBERSHIP", tmp_path / "own")
    monkeypatch.setattr(allowance, "_CGROUPS", tmp_path)
    for name in ("_cpu_quota", "_memory_quota"):
        monkeypatch.setattr(allowance, name, getattr(allowance, name).__wrapped__)

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    return write


@pytest.mark.parametrize(
    ("variables", "cores", "threads"),
    [
        ({}, 32, 32),
        ({"OMP_NUM_THREADS": "4"}, 4, 4),
        ({"OMP_NUM_THREADS": "4,2"}, 4, 4),
        ({"OMP_NUM_THREADS": "999"}, 32, 32),
        ({"OMP_NUM_THREADS": "0", "NSLOTS": "many", "NCPUS": ""}, 32, 32),
        ({"SLURM_CPUS_PER_TASK": "3", "SLURM_CPUS_ON_NODE": "12"}, 3, 3),
        ({"SLURM_CPUS_ON_NODE": "12", "OMP_NUM_THREADS": "1"}, 12, 1),
        ({"NSLOTS": "2", "OMP_NUM_THREADS": "8"}, 2, 2),
    ],
)
def test_variables_limit_cores_workers_and_threads(variables, cores, threads):
    os.environ.update(variables)
    assert (allowance.cores(), allowance.threads()) == (cores, threads)
    assert threads_per_job(Resources(), 1, GB) == threads
    assert (
        len(local_slots(Resources(device="cpu"), 1, 100, GB, 1e4, InProcess(Slot("cpu", 1))))
        == cores
    )


def test_affinity_counts_and_macos_has_none(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {3, 5, 7})
    assert allowance.cores() == 3
    monkeypatch.delattr(os, "sched_getaffinity")
    monkeypatch.setattr(os, "cpu_count", lambda: 10)
    assert allowance.cores() == 10


@pytest.mark.parametrize(
    "files",
    [
        {"own": "0::/", "cpu.max": "250000 100000", "memory.max": 8 * GB},
        {
            "own": "0::/slurm/job_7/step_0",
            "slurm/cpu.max": "800000 100000",
            "slurm/job_7/cpu.max": "300000 100000",
            "slurm/job_7/memory.max": 8 * GB,
            "slurm/job_7/step_0/cpu.max": "max 100000",
            "slurm/job_7/step_0/memory.max": "max",
        },
        {  # v1, in a container that sees its own group as the root
            "own": "4:memory:/docker/ab\n2:cpu,cpuacct:/docker/ab\n1:name=systemd:/",
            "cpu/cpu.cfs_quota_us": 300000,
            "cpu/cpu.cfs_period_us": 100000,
            "cpu/docker/cpu.cfs_quota_us": -1,
            "cpu/docker/cpu.cfs_period_us": 100000,
            "memory/memory.limit_in_bytes": 8 * GB,
        },
    ],
)
def test_cgroups_limit_both(cgroups, files):
    cgroups(files)
    assert (allowance.cores(), allowance.memory()) == (3, 8 * GB)
    allowance.limit_threads()
    assert os.environ["OMP_NUM_THREADS"] == "3"


def test_without_a_limit_the_libraries_choose():
    allowance.limit_threads()
    assert "OMP_NUM_THREADS" not in os.environ


def test_slurms_memory_limits_the_jobs_at_once_and_the_budget():
    assert (jobs_at_once(100, 2 * GB), memory_budget()) == (32, 2e9)
    os.environ.update(SLURM_MEM_PER_CPU="1024", SLURM_CPUS_ON_NODE="16", SLURM_MEM_PER_NODE="0")
    assert (allowance.memory(), jobs_at_once(100, 2 * GB)) == (16 * GB, 6)
    os.environ["SLURM_MEM_PER_NODE"] = "2048"
    assert memory_budget() == 2 * GB - 1.5e9


@pytest.mark.parametrize(
    ("gpus", "options", "workers", "threads"),
    [(1, {}, 1, 8), (8, {}, 8, 4), (2, {"workers": 16}, 16, 2), (2, {"threads": 1}, 2, 1)],
)
def test_gpus_share_the_cores(monkeypatch, gpus, options, workers, threads):
    names = [f"cuda:{index}" for index in range(gpus)]
    monkeypatch.setattr(resources, "_devices", lambda *_: names)
    slots = local_slots(Resources(**options), 1, 100, GB, 1e4, InProcess(Slot("cpu", 1)))
    assert slots == [Slot(names[index % gpus], threads) for index in range(workers)]
