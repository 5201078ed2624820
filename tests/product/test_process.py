"""How the command's own process collects garbage, and how it ends."""

import subprocess
import sys

import pytest

from eegadapt_cli.allocator import tunables

WITH_A_LIBRARY = """
import atexit
from eegadapt_cli.cli import app
run = app.app
def loading(**options):
    atexit.register(print, "a library's handler", end="")
    run(**options)
loading.registered_commands, app.app = run.registered_commands, loading
app.main()
"""

CYCLES = """
import gc, weakref
from eegadapt_cli.allocator import keep_imports_uncollected
keep_imports_uncollected()
import numpy
gc.collect()
assert gc.get_freeze_count()
class Node: pass
node = Node()
node.itself, seen = node, weakref.ref(node)
del node
others = [[] for _ in range(100_000)]
assert seen() is None
"""


@pytest.mark.parametrize(("argument", "status"), [("--version", 0), ("--unknown", 2)])
def test_the_quick_exit_keeps_status_output_and_exit_handlers(argument, status):
    done = subprocess.run(
        [sys.executable, "-c", WITH_A_LIBRARY, argument], capture_output=True, text=True
    )
    assert done.returncode == status
    assert done.stdout.endswith("a library's handler")


def test_cycles_made_after_the_imports_are_still_collected():
    subprocess.run([sys.executable, "-c", CYCLES], check=True)


def test_a_users_own_tunables_come_last_and_so_win(monkeypatch):
    monkeypatch.delenv("GLIBC_TUNABLES", raising=False)
    assert tunables() == "glibc.malloc.hugetlb=1"
    monkeypatch.setenv("GLIBC_TUNABLES", "glibc.malloc.hugetlb=0")
    assert tunables().split(":") == ["glibc.malloc.hugetlb=1", "glibc.malloc.hugetlb=0"]
