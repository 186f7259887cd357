"""A module that the trainer accepts is trained truly, on any device. The rest are refused."""

import threading

import numpy as np
import pytest

# ruff: noqa: E402
torch = pytest.importorskip("torch")

from torch import nn
from torch.nn.utils import clip_grad
from torch.utils._python_dispatch import TorchDispatchMode

from matrio_env import InputError
from matrio_env.baselines import training
from matrio_env.baselines.policies.modules import seeded
from matrio_env.baselines.training import logs, ppo
from matrio_env.baselines.training.distributed import Ranks
from matrio_env.baselines.training.optimizer import Soap
from tests.training.networks import Gru
from tests.training.support import saved

pytestmark = pytest.mark.extra

GAME = "letter_grid"
SMALL = {"envs": 8, "batch_size": 64, "minibatch_size": 32, "eval_games": 4, "past_selves": 1}
SMALL |= {"encoder": "features", "averaging": 4, "kl_weight": 0.1, "optimizer": "soap"}


@pytest.fixture(autouse=True)
def without_curves(monkeypatch):
    monkeypatch.setattr(logs, "learning_curve", lambda *_: logs.Figure((0.1, 0.1)))


def network(make=lambda net: None, middle=lambda net, hidden: hidden):
    """`make` adds to a small network, and `middle` acts on its hidden layer."""

    class Net(nn.Module):
        def __init__(self, observation_space, action_space):
            super().__init__()
            self.read = nn.Linear(observation_space.shape[0], 4)
            self.head = nn.Linear(4, action_space.n + 1)
            make(self)

        def forward(self, observation):
            outputs = self.head(middle(self, self.read(observation).tanh()))
            return outputs[:, 1:], outputs[:, 0]

    return Net


def having(make, middle=lambda net, hidden: hidden):
    return network(lambda net: setattr(net, "part", make()), middle)


def through(net, hidden):
    return net.part(hidden)


def with_extra_state(state):
    class Part(nn.Module):
        def get_extra_state(self):
            return state

        def set_extra_state(self, state):
            pass

    return having(Part)


class NormedGru(Gru):
    def __init__(self, *spaces):
        super().__init__(*spaces)
        self.head = nn.Sequential(nn.BatchNorm1d(self.memory_size), self.head)


def trained_and_resumed(folder, network, steps=150, **settings):
    training.train(GAME, folder, network=network, steps=1, **SMALL | settings)
    training.train(GAME, folder, network=network, steps=steps, resume=True)
    return saved(folder).tensors


ACCEPTED = {
    "sparse gradients": having(
        lambda: nn.Embedding(2, 4, sparse=True), lambda net, h: h + net.part((h[:, 0] > 0).long())
    ),
    "a tensor as extra state": with_extra_state(torch.ones(2)),
    "float64": having(
        lambda: nn.Linear(4, 4).double(), lambda net, h: net.part(h.double()).float()
    ),
    "frozen": having(lambda: nn.Linear(4, 4).requires_grad_(False), through),
    "unused": having(lambda: nn.Linear(4, 4)),
    "no deepcopy": having(threading.Lock),
    "a mask": having(
        lambda: nn.Buffer(torch.tensor([0, 0, 0, -torch.inf])),
        lambda net, hidden: (hidden + net.part).softmax(1),
    ),
    "batch norm with memory": NormedGru,
}
SHARED = nn.Linear(4, 4)
REFUSED = {
    "holds only tensors": with_extra_state({"version": 1}),
    "is lazy": having(lambda: nn.LazyLinear(4)),
    "which is torch.bfloat16": having(lambda: nn.Buffer(torch.ones(1, dtype=torch.bfloat16))),
    "cannot hold": having(lambda: nn.Buffer(torch.eye(2).to_sparse())),
    "is torch.float16": having(lambda: nn.Linear(4, 4).half()),
    "no parameters to train": network(lambda net: net.requires_grad_(False)),
    "parameters of its own": having(lambda: SHARED, through),
    "persistent buffers": having(lambda: torch.randn(4, 4), lambda net, h: h @ net.part),
    "a single observation": network(middle=lambda net, hidden: hidden.squeeze()),
    "training step.*shapes": network(middle=lambda net, h: h[:, 1:] if net.training else h),
    "training step.*inplace": network(middle=lambda net, hidden: hidden.mul_(2)),
    "gradient of read.weight": network(middle=lambda net, hidden: (0 * hidden).sqrt()),
}


@pytest.mark.parametrize("case", ACCEPTED)
def test_an_unusual_module_trains_and_resumes(tmp_path, case):
    tensors = trained_and_resumed(tmp_path, ACCEPTED[case])
    assert not any(np.isnan(each).any() for each in tensors.values())
    name = next(name for name in tensors if name.startswith("module.head") and "weight" in name)
    assert not np.array_equal(tensors[name], tensors[f"past0.{name}"])


@pytest.mark.parametrize("cause", REFUSED)
def test_a_module_that_would_fail_later_is_refused_at_once(tmp_path, cause):
    with pytest.raises(InputError, match=cause):
        training.train(GAME, tmp_path / "run", network=REFUSED[cause], steps=1, **SMALL)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("optimizer", ["adam", "soap"])
def test_a_weight_trains_alike_in_either_memory_order(tmp_path, monkeypatch, optimizer):
    # Two workers that happen to have the same gradients.
    monkeypatch.setattr(torch.distributed, "all_reduce", lambda total, group: total.mul_(2))
    real = Ranks.average_gradients
    monkeypatch.setattr(Ranks, "average_gradients", lambda _, each: real(Ranks(0, 2), each))

    def trained(name, arrange):
        net = having(
            lambda: nn.Parameter(arrange(torch.randn(4, 4).T)),
            lambda net, hidden: hidden @ net.part.contiguous(),
        )
        return trained_and_resumed(tmp_path / name, net, optimizer=optimizer)["module.part"]

    by_rows = trained("rows", torch.Tensor.contiguous)
    assert trained("columns", lambda weight: weight) == pytest.approx(by_rows, abs=1e-4)


def test_tied_weights_are_averaged_like_any_other(tmp_path):
    tied = having(lambda: nn.Sequential(*[nn.Linear(4, 4)] * 2), through)
    settings = SMALL | {"learning_rate_kept": 1.0, "averaging": 2}
    training.train(GAME, tmp_path, network=tied, steps=700, **settings)
    before, name = saved(tmp_path), "module.part.0.weight"
    training.train(GAME, tmp_path, network=tied, resume=True, steps=before.about["steps"] + 1)
    after = saved(tmp_path).tensors
    halfway = (before.tensors[name] + after[f"live.{name}"]) / 2
    assert after[name] == pytest.approx(halfway, abs=1e-6) != before.tensors[name]


def test_a_module_that_changes_its_input_in_place_learns_as_one_that_does_not(tmp_path):
    def trained(name, scale):
        net = network(lambda net: net.register_forward_pre_hook(lambda _, args: scale(args[0], 3)))
        return trained_and_resumed(tmp_path / name, net)["module.read.weight"]

    assert np.array_equal(trained("a", torch.Tensor.mul_), trained("b", torch.Tensor.mul))


def test_an_update_needs_no_foreach_kernels_which_mps_lacks(tmp_path, monkeypatch):
    for name in ("_device_has_foreach_support", "_has_foreach_support"):
        monkeypatch.setattr(clip_grad, name, lambda *_: False)
    training.train(GAME, tmp_path, steps=1, **SMALL)
    assert saved(tmp_path).about["iterations"] == 1


def test_soap_asks_a_device_for_no_float64_which_mps_lacks():
    class Device(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
            kwargs = kwargs or {}
            if kwargs.get("device") == torch.device("cpu") and getattr(args[0], "is_meta", False):
                return torch.zeros(args[0].shape)
            result = operation(*args, **kwargs)
            assert not (getattr(result, "is_meta", False) and result.dtype == torch.float64)
            return result

    gradient = torch.zeros(6, 5, device="meta")
    state = {"step": torch.ones(()), "exp_avg": gradient.clone(), "exp_avg_sq": gradient.clone()}
    with Device():
        assert Soap._basis(state, gradient).is_meta


def test_a_seed_reaches_a_gpus_generator_which_is_then_put_back(monkeypatch):
    gpu = {0: "the caller's"}
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_rng_state", gpu.get)
    monkeypatch.setattr(torch.cuda, "set_rng_state", lambda state, at: gpu.update({at: state}))
    monkeypatch.setattr(torch.cuda, "manual_seed_all", lambda seed: gpu.update({0: seed}))
    with seeded(5, torch.device("cuda", 0)):
        assert gpu == {0: 5}
    with seeded(6, torch.device("cpu")):
        assert gpu == {0: "the caller's"}


class Forgetless(Gru):
    memory_size = 2**20

    def __init__(self, observation_space, action_space):
        nn.Module.__init__(self)
        self.head = nn.Linear(observation_space.shape[0], action_space.n + 1)

    def forward(self, observation, memory):
        outputs = self.head(observation)
        return outputs[:, 1:], outputs[:, 0], memory


def test_sizes_that_cannot_fit_in_memory_are_refused_before_any_game(tmp_path, monkeypatch):
    monkeypatch.delattr(ppo, "Collector")
    sizes = {"envs": 2**16, "batch_size": 2**22}
    with pytest.raises(InputError, match=r"needs about [\d,.]+ GB.*Lower 'batch_size'"):
        training.train(GAME, tmp_path / "run", network=Forgetless, **SMALL | sizes)
    assert not (tmp_path / "run").exists()
