"""What is particular to TorchRL: its specs, transforms, batched envs and collector."""

from functools import partial

import numpy as np
import pytest

pytest.importorskip("torchrl")

import torch
from torchrl.envs import (
    ActionMask,
    GymEnv,
    ObservationNorm,
    ParallelEnv,
    SerialEnv,
    StepCounter,
    check_env_specs,
)
from torchrl.modules import GRUModule

from matrio_env import IllegalActionError, InputError
from matrio_env.wrappers.torchrl import (
    SelfPlayEnv,
    SingleSeatEnv,
    make_collector,
)
from tests.support import dealt, seed_of
from tests.wrappers.replay import SEED
from tests.wrappers.support import STAGED
from tests.wrappers.torchrl_training import train

pytestmark = pytest.mark.extra


def test_a_stock_estimator_never_carries_a_reward_to_another_seat():
    _, (rows,) = train(SelfPlayEnv("matrio", 4, SEED), steps=150, batches=1)
    owners = torch.stack([rows["env"], rows["seat"], rows["game"]], dim=1)
    for owner in owners.unique(dim=0):
        own = rows[(owners == owner).all(dim=1)]
        last = own[-1]["next"]
        target = last["reward"] + last["state_value"] * ~last["terminated"]
        assert torch.allclose(own["value_target"], target, atol=1e-4)


def test_transforms_reach_both_ends_of_a_transition():
    env = SelfPlayEnv("letter_grid", 2, SEED)
    env = env.append_transform(ObservationNorm(100.0, 1.0, in_keys=["observation"]))
    (rows,) = make_collector(env, frames_per_batch=200, total_frames=200, init_random_frames=200)
    assert rows["next", "terminated"].any()
    assert rows["observation"].min() > 50 and rows["next", "observation"].min() > 50


@pytest.mark.parametrize("kind", [SelfPlayEnv, SingleSeatEnv])
@pytest.mark.parametrize("encoder", ["flat", "dict", "planes"])
def test_torchrls_checker_passes(kind, encoder):
    check_env_specs(kind("matrio", 3, SEED, encoder=encoder))


@pytest.mark.parametrize("kind", [SelfPlayEnv, SingleSeatEnv])
@pytest.mark.parametrize("serial", [False, True])
def test_random_play_is_legal(kind, serial):
    make = partial(kind, "letter_grid", 2, SEED)
    env = SerialEnv(1, make) if serial else make()
    (rows,) = make_collector(env, frames_per_batch=200, total_frames=200)
    assert rows["next", "terminated"].any()


@pytest.mark.parametrize("kind", [SelfPlayEnv, SingleSeatEnv])
def test_an_illegal_action_raises(kind):
    env = kind("matrio", 2, SEED)
    rows = env.reset()
    with pytest.raises(IllegalActionError, match="in env 0"):
        env.step(rows.set("action", rows["action_mask"].int().argmin(dim=-1)))


def first_legal(rows):
    return rows.set("action", rows["action_mask"].int().argmax(dim=-1))


@pytest.mark.parametrize("kind", [SelfPlayEnv, SingleSeatEnv])
def test_a_rollout_can_wait_for_every_env(kind):
    def rollout(envs, seed):
        env = kind("conquest", envs, seed, max_cycles=1)
        breaks = {"break_when_any_done": False, "break_when_all_done": True}
        return env.rollout(500, first_legal, trust_policy=True, **breaks)

    lengths = set()
    for env, rows in enumerate(rollout(3, SEED)):
        alone = rollout(1, seed_of(SEED, env))[0]
        assert alone["next", "done"][-1] and (rows[: len(alone)]["next"] == alone["next"]).all()
        lengths.add(len(alone))
    assert len(lengths) > 1


@pytest.mark.parametrize("kind", [SelfPlayEnv, SingleSeatEnv])
@pytest.mark.parametrize("serial", [False, True])
def test_random_play_is_legal_under_an_action_mask(kind, serial):
    env = SerialEnv(2, lambda: kind("matrio", 3, SEED)) if serial else kind("matrio", 3, SEED)
    rows = env.append_transform(ActionMask()).rollout(10)
    assert rows["action_mask"].gather(-1, rows["action"].unsqueeze(-1)).all()


@pytest.mark.parametrize("kind", [SelfPlayEnv, SingleSeatEnv])
@pytest.mark.parametrize("batched", [SerialEnv, pytest.param(ParallelEnv, marks=pytest.mark.slow)])
def test_torchrls_batched_envs_play_game_after_game(kind, batched):
    def rollout(env):
        return env.rollout(150, first_legal, trust_policy=True, break_when_any_done=False)

    makers = [partial(kind, "conquest", 2, seed, max_cycles=1) for seed in ([0, 1], [2, 3])]
    env = batched(2, makers)
    rows, expected = (
        rollout(env).flatten(0, 1),
        rollout(kind("conquest", 4, range(4), max_cycles=1)),
    )
    env.close()
    done = expected["next", "done"]
    assert done.any(dim=1).all() and (done.any(dim=0) != done.all(dim=0)).any()
    assert (rows == expected).all()


@pytest.mark.parametrize("kind", [SelfPlayEnv, SingleSeatEnv])
def test_reset_uses_its_arguments_or_refuses_them(kind):
    env = kind("conquest", 2, SEED, **({"seat": 1} if kind is SingleSeatEnv else {}))
    with pytest.raises(InputError, match="'sead'"):
        env.reset(sead=3)
    with pytest.raises(InputError):
        env.reset(options={"phase": "none"})
    for arguments, seed in (({}, SEED), ({"seed": 3}, 3)):
        rows = env.reset(options=STAGED, **arguments)
        for index, seen in enumerate(rows["observation"]):
            table = dealt("conquest", seed_of(seed, index), STAGED)
            assert np.array_equal(seen, table.observe("player_1")["observation"])


@pytest.mark.parametrize(("kind", "agent"), [(SelfPlayEnv, None), (SingleSeatEnv, "player_0")])
def test_render_shows_each_table(kind, agent):
    env = kind("letter_grid", 2, SEED, render_mode="ansi", **({"seat": 0} if agent else {}))
    env.reset()
    assert env.render() == [
        dealt("letter_grid", seed_of(SEED, index)).render(agent) for index in (0, 1)
    ]


def test_picks_of_abandoned_games_do_not_pile_up():
    env = SelfPlayEnv("matrio", 2, SEED).append_transform(StepCounter(10))
    collector = make_collector(env, frames_per_batch=40, total_frames=80)
    assert [len(collector.postproc._pairing.waiting) for _ in collector] == [2 * 4] * 2


def test_torchrl_makes_the_gymnasium_env_by_its_id():
    env = GymEnv("matrio_env/MatriO-v0", on_illegal="forfeit", categorical_action_encoding=True)
    assert env.rollout(100)["next", "done"][-1]
    with pytest.raises(InputError, match="frameskip must be 1"):
        GymEnv("matrio_env/MatriO-v0", frame_skip=2)


def test_self_play_refuses_a_recurrent_policy():
    core = GRUModule(384, 78, in_key="observation", out_key="logits")
    with pytest.raises(InputError, match="from seat to seat"):
        make_collector(SelfPlayEnv("letter_grid", 1), core, frames_per_batch=4)


def test_a_self_play_game_that_is_cut_short_truncates_each_seat_at_its_last_turn():
    env = SelfPlayEnv("matrio", 1, 0).append_transform(StepCounter(10))
    rows = next(iter(make_collector(env, frames_per_batch=20)))
    rows = rows[rows["game"] == rows["game"].min()]
    for seat in range(4):
        own = rows[rows["seat"] == seat]["next"]
        assert own["truncated"].ravel().tolist() == [False] * (len(own) - 1) + [True]
        assert not own["terminated"].any()
