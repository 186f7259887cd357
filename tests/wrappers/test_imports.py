"""The wrappers load no RL library until its adapter is asked for."""

from importlib.util import find_spec

import pytest

from tests.support import run_python

WITHOUT_SB3 = """
import sys
sys.modules["stable_baselines3"] = sys.modules["sb3_contrib"] = None
import matrio_env.wrappers, matrio_env.baselines.policies.sb3
print("torch" in sys.modules)
import matrio_env.wrappers.sb3
"""


def test_only_the_sb3_adapter_needs_its_extra():
    result = run_python("-c", WITHOUT_SB3)
    assert result.stdout.split() == ["False"]
    assert "MissingExtraError" in result.stderr
    assert 'pip install ".[sb3]"' in result.stderr


@pytest.mark.parametrize(
    ("extra", "library"),
    [("torchrl", "torchrl"), ("tianshou", "tianshou"), ("rllib", "ray"), ("jax", "jax")],
)
def test_a_missing_library_names_its_extra(extra, library):
    hide = f"import sys; sys.modules[{library!r}] = None"
    error = run_python("-c", f"{hide}; import matrio_env.wrappers.{extra}").stderr.splitlines()[-1]
    named = error.partition("MissingExtraError: This needs ")[2].split(",")[0].split(".")[0]
    # Where the extra is not installed, another of its libraries may be missed first.
    assert named == library or (named in ("torch", "tensordict") and not find_spec(named))
    assert f'pip install ".[{extra}]"' in error
