"""A network namespace that holds nothing but loopback, for libraries that open sockets.

From a shell, two training workers start in one like this:

    python -m tests.loopback -m matrio_env train matrio --minutes 1
"""

import functools
import os
import shutil
import subprocess
import sys

import pytest

_SET_UP = 'ip link set lo up && hostname localhost && exec "$@"'
_NAMESPACE = ("unshare", "-n", "-u", "sh", "-c", _SET_UP, "sh")


def isolated(library, *command):
    """`command`, to run in a new namespace. Skips the calling test where none can be made."""
    if not _can_isolate():
        pytest.skip(f"{library} needs a network namespace: unshare, ip and the right to use them")
    return [*_NAMESPACE, *map(str, command)]


def torchrun(*arguments, workers=2, **settings):
    """`settings` are `subprocess.run`'s. The namespace is new, so any port is free."""
    launcher = (sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", workers)
    address = ("--master-addr", "127.0.0.1", "--master-port", "29500")
    return subprocess.run(
        isolated("torch", *launcher, *address, *arguments),
        env={**os.environ, "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"},
        check=False,
        **settings,
    )


@functools.cache
def _can_isolate():
    if not shutil.which("unshare"):
        return False
    return subprocess.run([*_NAMESPACE, "true"], capture_output=True, check=False).returncode == 0


if __name__ == "__main__":
    try:
        sys.exit(torchrun(*sys.argv[1:]).returncode)
    except pytest.skip.Exception as reason:
        sys.exit(str(reason))
