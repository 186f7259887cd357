"""`as_policy` plays a network without changing it, and results record what played."""

import copy

import pytest

from matrio_env import InputError
from matrio_env.baselines import evaluate, league
from tests.support import dealt, frozen

torch = pytest.importorskip("torch")
nn = torch.nn
GAME, INPUTS, ACTIONS = "letter_grid", 384, 78


def network():
    torch.manual_seed(0)
    layers = [nn.Linear(INPUTS, 8), nn.BatchNorm1d(8), nn.Tanh(), nn.Dropout(0.5)]
    return nn.Sequential(*layers, nn.Linear(8, ACTIONS))


def torchrl_policy(layers, **settings):
    pytest.importorskip("torchrl")
    from matrio_env.wrappers.torchrl import as_policy, masked_actor

    return as_policy(masked_actor(layers), GAME, **settings)


def tianshou_policy(layers, **settings):
    pytest.importorskip("tianshou")
    from gymnasium import spaces
    from tianshou.algorithm.modelfree.reinforce import DiscreteActorPolicy

    from matrio_env.wrappers.tianshou import MaskedActor, as_policy

    class Actor(nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = layers

        def forward(self, obs, state=None, info=None):
            return self.layers(torch.as_tensor(obs)), state

    trained = DiscreteActorPolicy(actor=MaskedActor(Actor()), action_space=spaces.Discrete(ACTIONS))
    return as_policy(trained, GAME, **settings)


every_library = pytest.mark.parametrize("as_policy", [torchrl_policy, tianshou_policy])


@every_library
def test_a_network_in_training_plays_as_in_evaluation_and_is_left_as_it_was(as_policy):
    layers = network()
    layers[2].eval()
    frozen_copy, weights = copy.deepcopy(layers).eval(), copy.deepcopy(layers.state_dict())
    result = evaluate(GAME, as_policy(layers, mode="argmax"), games=20)
    assert [layer.training for layer in layers] == [True, True, False, True, True]
    assert all(value.equal(weights[name]) for name, value in layers.state_dict().items())
    assert result == evaluate(GAME, as_policy(frozen_copy, mode="argmax"), games=20)


@every_library
def test_a_network_that_raises_goes_back_to_training(as_policy):
    layers = nn.Sequential(nn.Linear(3, ACTIONS))
    with pytest.raises(RuntimeError, match="shapes"):
        as_policy(layers).act(dealt(GAME))
    assert layers.training and layers[0].training


@every_library
def test_a_league_resumes_only_with_the_network_that_played_it(as_policy, tmp_path):
    pytest.importorskip("choix")
    pytest.importorskip("matplotlib")

    def rerun(policy):
        return league(GAME, [policy, "random"], games=8, out=tmp_path, pictures="svg").table

    trained, renormed, rebuilt = network(), network(), network()
    policy = as_policy(trained)
    assert rerun(policy) == rerun(as_policy(network()))
    trained[0].bias.data += 1
    renormed(torch.ones(2, INPUTS))
    rebuilt[2] = nn.ReLU()
    others = [as_policy(renormed), as_policy(rebuilt), as_policy(network(), mode="argmax")]
    for changed in (policy, *others):
        with pytest.raises(InputError, match="differs in its settings"):
            rerun(changed)


def test_networks_whose_weights_are_not_drawn_yet_are_told_apart():
    one, other = (torchrl_policy(nn.LazyLinear(ACTIONS)) for _ in range(2))
    assert one.settings != other.settings
    assert evaluate(GAME, one, games=4).games == 4


def test_torchrls_key_is_recorded_and_checked():
    pytest.importorskip("torchrl")
    from tensordict.nn import TensorDictModule, TensorDictSequential

    from matrio_env.wrappers.torchrl import as_policy

    heads = [TensorDictModule(nn.Linear(INPUTS, ACTIONS), ["observation"], [key]) for key in "ab"]
    one, other, neither = (as_policy(TensorDictSequential(*heads), GAME, key) for key in "abc")
    assert frozen(one.opinion(dealt(GAME))) != frozen(other.opinion(dealt(GAME)))
    assert one.settings != other.settings
    with pytest.raises(InputError, match="wrote no 'c'"):
        neither.act(dealt(GAME))
