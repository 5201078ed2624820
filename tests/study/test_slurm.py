"""Against a real Slurm. `.ci/slurm` starts one here and says how to point tests at it."""

import json
import os
import signal
import subprocess

import numpy as np
import pytest
from conftest import Cli
from made_lab import probabilities, started, wait_for

PARTITION = os.environ.get("EEGADAPT_TEST_PARTITION")
pytestmark = [
    pytest.mark.skipif(not PARTITION, reason="no Slurm; see .ci/slurm"),
    pytest.mark.xdist_group("slurm"),
]
OPTIONS = "--model eegnet,tangent --adapter riemannian --seeds 2 --epochs 40 --patience 40"
TRAIN = f"train {OPTIONS} --threads 1 --format json --executor slurm --partition {PARTITION}"


def queue(*options):
    command = [
        "squeue",
        "--me",
        "--noheader",
        "--array",
        "--name=eegadapt",
        "--format=%i",
        *options,
    ]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()


def test_a_pre_empted_study_gives_the_same_scores_as_a_local_one(ready, lab, tmp_path):
    cluster = Cli(tmp_path / "a workspace; $HOME")
    cluster("prepare", "lab", "--manifest", lab, "--window", 2)
    process = started(cluster.workspace, f"{TRAIN} --time 0:30:00 --concurrency 2")
    wait_for(lambda: any(cluster.workspace.glob("unfinished/*.ckpt")), process)
    job = queue("--states=RUNNING")[0]
    subprocess.run(["scancel", "--signal=USR2", job], check=True)
    wait_for(lambda: job in queue("--states=PENDING"), process)
    # Slurm holds a requeued job back for two minutes.
    subprocess.run(["scontrol", "update", f"jobid={job}", "starttime=now"], check=True)
    out, errors = process.communicate()
    assert process.returncode == 0, errors
    local = ready.train(OPTIONS)
    assert json.loads(out) == local
    np.testing.assert_array_equal(
        probabilities(cluster.workspace, local), probabilities(ready.workspace, local)
    )


def test_ctrl_c_cancels_the_jobs(ready):
    process = started(ready.workspace, f"{TRAIN} --epochs 9999 --patience 9999")
    wait_for(lambda: any(ready.workspace.glob("unfinished/*.ckpt")), process)
    process.send_signal(signal.SIGINT)
    process.communicate()
    assert process.returncode == 130
    wait_for(lambda: not queue(), seconds=25)


def test_a_refused_submission_says_what_to_check(ready):
    assert "--partition" in ready.error(*TRAIN.split(), "--partition", "nowhere")


@pytest.mark.slow
def test_a_job_that_vanishes_is_a_failed_run(ready):
    process = started(
        ready.workspace, f"{TRAIN} --model eegnet --seeds 1 --epochs 9999 --patience 9999"
    )
    wait_for(lambda: any(ready.workspace.glob("unfinished/*.ckpt")), process)
    subprocess.run(["scancel", "--signal=KILL", "--full", *queue()], check=True)
    out, errors = process.communicate()
    assert [row["status"] for row in json.loads(out)] == ["failed"]
    assert process.returncode == 1 and "Its log is" in errors
