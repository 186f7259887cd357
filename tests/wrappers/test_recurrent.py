"""Recurrent networks play through `as_policy` as they do in their own library."""

import numpy as np
import pytest

from matrio_env.baselines import evaluate
from matrio_env.baselines.policies.opinions import softmax
from tests.support import dealt, is_done

pytestmark = pytest.mark.extra

torch = pytest.importorskip("torch")
INPUTS, ACTIONS = 384, 78


def torchrl_network(kind):
    pytest.importorskip("torchrl")
    from tensordict import TensorDict
    from tensordict.nn import TensorDictModule, TensorDictSequential
    from torchrl import modules
    from torchrl.envs.utils import step_mdp

    from matrio_env.wrappers.torchrl import as_policy

    core = getattr(modules, kind)(INPUTS, 8, num_layers=2, in_key="observation", out_key="core")
    head = TensorDictModule(torch.nn.Linear(8, ACTIONS), ["core"], ["logits"])
    actor = TensorDictSequential(core, head)

    def natively(seen, state):
        rows = TensorDict({}, [1]) if state is None else step_mdp(state)
        rows.update({"observation": seen, "is_init": torch.tensor([[state is None]])})
        return actor(rows)["logits"], rows

    return actor, natively, as_policy


def tianshou_network(kind):
    pytest.importorskip("tianshou")
    from gymnasium import spaces
    from tianshou.algorithm.modelfree.reinforce import DiscreteActorPolicy
    from tianshou.utils.net.common import Recurrent

    from matrio_env.wrappers.tianshou import MaskedActor, as_policy

    class Bare(torch.nn.Module):
        """Its state is one tensor, which does not start from zeros."""

        def __init__(self):
            super().__init__()
            self.cell, self.head = torch.nn.GRUCell(INPUTS, 8), torch.nn.Linear(8, ACTIONS)

        def forward(self, obs, state=None, info=None):
            state = self.cell(
                torch.as_tensor(obs), torch.ones(len(obs), 8) if state is None else state
            )
            return self.head(state), state

    sizes = {"layer_num": 2, "state_shape": INPUTS, "action_shape": ACTIONS, "hidden_layer_size": 8}
    network = Bare() if kind == "bare" else Recurrent(**sizes)
    policy = DiscreteActorPolicy(actor=MaskedActor(network), action_space=spaces.Discrete(ACTIONS))
    return policy, lambda seen, state: network(seen, state=state), as_policy


@pytest.mark.parametrize(
    ("make", "kind"),
    [
        (torchrl_network, "GRUModule"),
        (torchrl_network, "LSTMModule"),
        (tianshou_network, "Recurrent"),
        (tianshou_network, "bare"),
    ],
)
def test_each_seat_has_the_state_that_the_library_would_give_it(make, kind):
    torch.manual_seed(0)
    trained, natively, as_policy = make(kind)
    policy, env, states, effect = as_policy(trained, "letter_grid"), dealt("letter_grid"), {}, 0
    while not is_done(env):
        seen, agent = env.last()[0], env.agent_selection
        with torch.no_grad():
            inputs = torch.as_tensor(seen["observation"][None])
            logits, states[agent] = natively(inputs, states.get(agent))
            effect = max(effect, float((logits - natively(inputs, None)[0]).abs().max()))
        expected = softmax(np.where(seen["action_mask"], logits.numpy(), -np.inf))
        assert policy.opinion(env).probabilities == pytest.approx(expected, abs=1e-6)
        env.step(policy.act(env))
    assert effect > 1e-3
    assert evaluate("letter_grid", policy, policy, games=40).forfeits == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("make", "kind"), [(torchrl_network, "GRUModule"), (tianshou_network, "Recurrent")]
)
def test_workers_do_not_change_a_recurrent_networks_result(make, kind):
    trained, _, as_policy = make(kind)
    policy = as_policy(trained, "letter_grid")
    assert evaluate("letter_grid", policy, jobs=2) == evaluate("letter_grid", policy)
