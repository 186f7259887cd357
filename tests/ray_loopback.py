"""Run Python beside a Ray instance that can reach nothing but loopback.

Left alone, Ray aims sockets at a public address and at cloud metadata addresses, and RLlib starts
it unasked. So whatever uses Ray goes through `run_with_ray`, or from a shell:

    python -m tests.ray_loopback examples/rllib_self_play.py --steps 4000
    python -m tests.ray_loopback -m pytest tests/wrappers/with_rllib.py

Mark each test that calls it with `pytest.mark.ray`, which is how CI finds it.
"""

import os
import runpy
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.loopback import isolated

ROOT = Path(__file__).parent.parent
_INSIDE = "MATRIO_TESTS_RAY_ON_LOOPBACK"
_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_ENABLE_AUTO_CONNECT": "0",
    "OMP_NUM_THREADS": "1",
}


def on_loopback():
    """Whether this process was started by `run_with_ray`."""
    return _INSIDE in os.environ


def run_with_ray(*arguments, capture=True):
    """Run `python SCRIPT ...` or `python -m MODULE ...` in the project's root, after `ray.init`.

    Returns the finished process. Skips the calling test without Ray or a network namespace.
    """
    pytest.importorskip("ray")
    # Not pytest's tmp_path, which is too long for Ray's socket files.
    with tempfile.TemporaryDirectory() as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        return subprocess.run(
            isolated("ray", sys.executable, "-m", "tests.ray_loopback", *arguments),
            cwd=ROOT,
            env={**os.environ, **_SETTINGS, "HOME": home, _INSIDE: "1"},
            capture_output=capture,
            text=True,
            check=False,
        )


def _run_inside(arguments):
    import ray

    # The variable alone proves nothing: a route out needs an address on some other interface.
    routes = Path("/proc/net/route").read_text().splitlines()[1:]
    if routes or socket.gethostname() != "localhost":
        sys.exit(f"{_INSIDE} is set outside the namespace, so Ray was not started.")
    ray.init(
        address="local",
        include_dashboard=False,
        _node_ip_address="127.0.0.1",
        num_cpus=2,
        num_gpus=0,
        resources={"TPU": 0},
        _temp_dir=str(Path.home() / "ray"),
        object_store_memory=100 * 2**20,
    )
    try:
        if arguments[0] == "-m":
            sys.argv = arguments[1:]
            runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
        else:
            sys.argv = arguments
            runpy.run_path(arguments[0], run_name="__main__")
    finally:
        ray.shutdown()


if __name__ == "__main__":
    if on_loopback():
        _run_inside(sys.argv[1:])
    else:
        try:
            sys.exit(run_with_ray(*sys.argv[1:], capture=False).returncode)
        except pytest.skip.Exception as reason:
            sys.exit(str(reason))
