"""`as_policy` plays a network without changing it, and results record what played."""

import copy
from importlib import import_module

import numpy as np
import pytest
from gymnasium import spaces

from matrio_env import InputError, make_batch
from matrio_env.baselines import evaluate, league
from tests.support import dealt, frozen

pytestmark = pytest.mark.extra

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
    with pytest.raises(InputError, match=r"encoder 'flat'.*RuntimeError.*shapes"):
        as_policy(layers)
    assert layers.training and layers[0].training


@every_library
def test_a_network_for_whole_moves_is_refused_when_it_is_handed_in(as_policy):
    with pytest.raises(InputError, match="whole moves"):
        as_policy(nn.Linear(INPUTS, 63 * 9 + 69))


@every_library
def test_a_history_is_checked_once_the_options_give_its_size(as_policy):
    size = make_batch(GAME, 1, encoder="history", rounds=2).layout.size
    policy = as_policy(nn.Linear(size, ACTIONS), encoder="history")
    assert evaluate(GAME, policy, games=2, options={"rounds": 2}).games == 2
    for _ in range(2):
        with pytest.raises(InputError, match="cannot play"):
            policy.act(dealt(GAME))


class Scaled(nn.Linear):
    def __init__(self):
        super().__init__(INPUTS, ACTIONS)
        scale = make_batch(GAME, 1, encoder="compact").layout.scale
        self.register_buffer("scale", torch.tensor(scale))

    def forward(self, seen):
        return super().forward(seen * self.scale)


@every_library
def test_a_network_that_holds_compacts_scale_is_not_assumed_to_read_flat(as_policy):
    with pytest.raises(InputError, match="scale of the encoder 'compact'"):
        as_policy(Scaled())
    assert as_policy(Scaled(), encoder="compact").encoder == "compact"


def tianshou_actor(layers):
    class Actor(nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = layers

        def forward(self, obs, state=None, info=None):
            return self.layers(torch.as_tensor(getattr(obs, "obs", obs)).float()), state

    return Actor()


def test_a_tianshou_q_network_is_greedy_and_reads_the_encoder_of_its_space():
    pytest.importorskip("tianshou")
    from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy

    from matrio_env.wrappers.tianshou import as_policy, make_env

    env = make_env(GAME, encoder="compact")
    trained = DiscreteQLearningPolicy(
        model=tianshou_actor(nn.Linear(INPUTS, ACTIONS)),
        action_space=env.action_space,
        observation_space=env.observation_space,
    )
    assert as_policy(trained, GAME).settings.items() > {("encoder", "compact"), ("mode", "argmax")}
    with pytest.raises(InputError, match="trained on the encoder 'compact', not 'flat'"):
        as_policy(trained, GAME, encoder="flat")


def test_a_torchrl_q_network_is_greedy():
    pytest.importorskip("torchrl")
    from tensordict.nn import TensorDictModule

    from matrio_env.wrappers.torchrl import as_policy

    values = TensorDictModule(nn.Linear(INPUTS, ACTIONS), ["observation"], ["action_value"])
    assert as_policy(values, GAME, "action_value").opinion(dealt(GAME)).probabilities.max() == 1


@pytest.mark.parametrize("library", ["torchrl", "tianshou"])
def test_an_actor_that_ends_in_a_softmax_plays_by_those_probabilities(library):
    adapter = pytest.importorskip(library) and import_module(f"matrio_env.wrappers.{library}")
    layers, env = nn.Sequential(nn.Linear(INPUTS, ACTIONS), nn.Softmax(-1)), dealt(GAME)
    if library == "torchrl":
        from tensordict.nn import TensorDictModule

        actor = TensorDictModule(layers, ["observation"], ["probs"])
        policy = adapter.as_policy(actor, GAME, "probs")
    else:
        from tianshou.algorithm.modelfree.reinforce import DiscreteActorPolicy

        trained = DiscreteActorPolicy(
            actor=tianshou_actor(layers),
            dist_fn=lambda probs: torch.distributions.Categorical(probs=probs),
            action_space=spaces.Discrete(ACTIONS),
        )
        policy = adapter.as_policy(trained, GAME)
    seen, mask = env.last()[0].values()
    weights = layers(torch.as_tensor(seen)).detach().numpy() * mask
    assert np.allclose(policy.opinion(env).probabilities[0], weights / weights.sum(), atol=1e-6)


@every_library
def test_a_league_resumes_only_with_the_network_that_played_it(as_policy, tmp_path):
    pytest.importorskip("matplotlib")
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
    one, other = (as_policy(TensorDictSequential(*heads), GAME, key) for key in "ab")
    assert frozen(one.opinion(dealt(GAME))) != frozen(other.opinion(dealt(GAME)))
    assert one.settings != other.settings
    with pytest.raises(InputError, match="wrote no 'c'"):
        as_policy(TensorDictSequential(*heads), GAME, "c")
