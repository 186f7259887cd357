"""A refused name is never its own suggestion, nor among the choices."""

import gymnasium
import pytest

from matrio_env import InputError
from matrio_env.core.errors import unknown


def test_a_name_that_belongs_elsewhere_is_not_offered():
    error = unknown("option", "seed", ["seed", "reward"])
    assert str(error) == "'seed' is not accepted here. Choose from: reward."


@pytest.mark.parametrize(
    ("make", "name"), [(gymnasium.make, "autoreset_mode"), (gymnasium.make_vec, "frameskip")]
)
def test_another_envs_keyword_is_named_once(make, name):
    with pytest.raises(InputError, match=r"Choose from: .*opponents") as refusal:
        make("matrio_env/MatriO-v0", **{name: 1})
    assert str(refusal.value).count(name) == 1
