"""The wrappers load no RL library until its adapter is asked for."""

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
