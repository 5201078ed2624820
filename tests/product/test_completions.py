"""The files in `completions/`, in real shells: type a line, press Tab, and read the line back."""

import os
import re
import select
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
import typer
from conftest import ROOT, Cli

from eegadapt_cli.adapters.registry import ADAPTERS
from eegadapt_cli.backbones.registry import MODELS
from eegadapt_cli.cli.app import app
from eegadapt_cli.datasets.registry import DATASETS
from eegadapt_cli.training.regimes import REGIMES

pty = pytest.importorskip("pty")

FILES = ROOT / "completions"
# How each shell starts, loads its file as the manual says, and prints its line on Ctrl-T.
SHELLS = {
    "bash": (
        ["bash", "--norc", "--noprofile", "-i"],
        f"source '{FILES}/eegadapt.bash'; "
        """show() { printf '@%s@%s@\\n' line "$READLINE_LINE"; READLINE_LINE=; }; """
        """bind -x '"\\C-t": show'""",
    ),
    "zsh": (
        ["zsh", "-f", "-i"],
        f"fpath=('{FILES}' $fpath); autoload -U compinit; compinit -u -D; bindkey -e; "
        """show() { printf '@%s@%s@\\n' line "$BUFFER"; BUFFER=; }; """
        "zle -N show; bindkey '^T' show",
    ),
    "fish": (
        ["fish", "--no-config", "-i"],
        f"set -p fish_complete_path '{FILES}'; set fish_autosuggestion_enabled 0; "
        """function show; printf '@%s@%s@\\n' line (commandline); commandline ''; end; """
        "bind \\t complete; bind \\ct show",
    ),
}
LINES = {
    "reco": "recommend",
    "train --keep-w": "train --keep-weights",
    "cache ls --wo": "cache ls --workspace",
    "train --model cb": "train --model cbramod",
    "train --model=lu": "train --model=luna",
    "train --model bendr,lu": "train --model bendr,luna",
    "train --adapter ssi,kriging+rie": "train --adapter ssi,kriging+riemannian",
    "train --regime probe,lp": "train --regime probe,lp-ft",
    "train --dataset simulated,My": "train --dataset simulated,MyLab",
    "eval --workspace elsewhere --dataset ot": "eval --workspace elsewhere --dataset other",
    "cache ver": "cache verify",
    "predict ": "predict MyLab/tangent/kriging/logistic",
    "stats --format js": "stats --format json",
    "inspect nig": "inspect night.edf",
    "prepare x --manifest=nig": "prepare x --manifest=night.edf",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory, lab):
    """A working folder with a recording's name, a trained workspace and a second one."""
    folder = tmp_path_factory.mktemp("shell")
    (folder / "night.edf").touch()
    for place, name in {"elsewhere": "other", "eegadapt-workspace": "MyLab"}.items():
        cli = Cli(folder / place)
        cli("prepare", name, "--manifest", lab, "--window", 2)
    cli.train("--model tangent")
    return folder


def environment(folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return {"PATH": path, "HOME": str(folder), "TERM": "dumb", "LC_ALL": "C.UTF-8"}


def read_until(terminal, pattern):
    seen, deadline = "", time.monotonic() + 60
    while not (found := re.search(pattern, seen)):
        assert time.monotonic() < deadline, seen
        if select.select([terminal], [], [], 1)[0]:
            seen += os.read(terminal, 4096).decode(errors="replace")
    return found


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_in_a_real_shell(shell, folder):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    command, setup = SHELLS[shell]
    terminal, inner = pty.openpty()
    process = subprocess.Popen(
        command,
        stdin=inner,
        stdout=inner,
        stderr=inner,
        cwd=folder,
        env=environment(folder),
        start_new_session=True,
        preexec_fn=lambda: os.close(os.open(os.ttyname(0), os.O_RDWR)),  # its controlling terminal
    )
    try:
        os.write(terminal, f"{setup}; printf '@%s@\\n' ready\n".encode())
        read_until(terminal, "@ready@")
        completed = {}
        for typed in LINES:
            os.write(terminal, f"eegadapt {typed}\t\x14".encode())
            completed[typed] = read_until(terminal, "@line@eegadapt (.*?) ?@")[1]
    finally:
        process.kill()
        process.wait()
        os.close(terminal)
        os.close(inner)
    assert completed == LINES


@pytest.fixture
def offered(folder, monkeypatch, capsys):
    """What the command answers to the question that the files for zsh and fish ask."""
    monkeypatch.chdir(folder)
    monkeypatch.delenv("EEGADAPT_WORKSPACE", raising=False)
    monkeypatch.setenv("COLUMNS", "999")
    monkeypatch.setenv("_EEGADAPT_COMPLETE", "complete_fish")
    monkeypatch.setenv("_TYPER_COMPLETE_FISH_ACTION", "get-args")

    def ask(line):
        monkeypatch.setenv("_TYPER_COMPLETE_ARGS", f"eegadapt {line}")
        with pytest.raises(SystemExit):
            app([], prog_name="eegadapt")
        return {row.partition("\t")[0] for row in capsys.readouterr().out.splitlines() if row}

    return ask


def test_every_command_and_option_is_offered(offered):
    commands = typer.main.get_command(app).commands
    assert offered("") == set(commands)
    for name, command in commands.items():
        options = {text for each in command.params for text in each.opts if text.startswith("--")}
        assert offered(f"{name} --") == options | {"--help"}


def test_every_name_is_offered(offered):
    assert offered("train --model ") == set(MODELS)
    assert offered("train --adapter ") == set(ADAPTERS)
    assert offered("train --regime ") == set(REGIMES)
    assert offered("train --dataset ") == {*DATASETS, "MyLab"}
    assert offered("fetch ") == {*DATASETS, *MODELS}
    assert offered("adapt --reference ") == {"average", "recorded"}
    assert offered("train --workspace nowhere --dataset ") == set(DATASETS)
