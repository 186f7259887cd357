"""The single-seat Gymnasium env."""

import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from matrio_env import IllegalActionError, InputError, ResetNeededError
from matrio_env.baselines import Policy, load_policy
from tests.support import dealt, every_game, frozen, is_done, run_python
from tests.wrappers.support import AMBUSH, Witness, any_legal, episode, single


def test_registering_loads_no_compiler():
    result = run_python(
        "-c",
        "import sys, gymnasium, matrio_env\n"
        "print(*(name for name in gymnasium.registry if 'matrio' in name), 'numba' in sys.modules)",
    )
    games = ("MatriO", "LetterGrid", "Conquest", "LetterGridTiny", "LetterGridSmall")
    names = [f"matrio_env/{name}-v0" for name in games]
    assert result.stdout.split() == [*names, "False"]


@every_game
def test_gymnasiums_checker_passes_in_forfeit_mode(game):
    env = single(game, on_illegal="forfeit", render_mode="ansi")
    assert isinstance(env.observation_space, gymnasium.spaces.Box)
    check_env(env)


@pytest.mark.parametrize(
    ("game", "options", "endings"),
    [
        ("matrio", {}, {"out", "finished"}),
        ("matrio", {"reward": "score"}, {"out", "finished"}),
        ("letter_grid", {"rounds": 2}, {"finished"}),
        ("conquest", {"max_cycles": 2, "reward": "score"}, {"truncated"}),
    ],
)
def test_an_episode_is_one_seats_side_of_the_aec_game(game, options, endings):
    env, rival = single(game, opponents="last", **options), load_policy("last", game)
    generator, seen = np.random.default_rng(0), set()
    for seed in range(16):
        observation, info = env.reset(seed=seed)
        table, learner = dealt(game, seed, **options), f"player_{info['seat']}"
        reward, terminated, truncated = 0.0, False, False
        while True:
            while not (
                is_done(table) or table.agent_selection == learner or table.infos[learner]["out"]
            ):
                table.step(rival.act(table))
            expected = table.observe(learner)
            assert frozen(observation) == frozen(expected["observation"])
            assert env.view() == table.view(learner)
            assert reward == info["payoff"] == table._cumulative_rewards[learner]
            assert terminated == (table.terminations[learner] or table.infos[learner]["out"])
            assert truncated == (table.truncations[learner] and not terminated)
            if terminated or truncated:
                break
            assert frozen(info["action_mask"]) == frozen(expected["action_mask"])
            assert frozen(env.action_masks()) == frozen(expected["action_mask"] == 1)
            action = any_legal(info["action_mask"], generator)
            table.step(action)
            observation, reward, terminated, truncated, info = env.step(action)
        seen.add("out" if info["out"] else "truncated" if truncated else "finished")
    assert endings <= seen


def test_the_seat_rotates_from_the_seed_or_stays_fixed():
    env = single("matrio")
    assert [env.reset(seed=seed)[1]["seat"] for seed in (6, None, None, None)] == [2, 3, 0, 1]
    env = single("matrio", seat=3)
    assert [env.reset(seed=seed)[1]["seat"] for seed in (6, None, None)] == [3, 3, 3]


def test_forced_picks_are_skipped_on_request():
    def fewest_choices(env):
        steps = [step for seed in range(4) for step in episode(env, seed)]
        return min(info["action_mask"].sum() for *_, info in steps)

    assert fewest_choices(single("letter_grid")) == 1
    assert fewest_choices(single("letter_grid", skip_forced=True)) == 2


@pytest.mark.parametrize("own_entry", [[], [None], ["random"]])
def test_a_list_seats_each_opponent(own_entry):
    first, second, third = witnesses = [Witness("matrio") for _ in range(3)]
    episode(single("matrio", seat=1, opponents=[first, *own_entry, second, third]), seed=0)
    assert [witness.seats() for witness in witnesses] == [{0}, {2}, {3}]


def test_a_pool_is_drawn_from_by_weight():
    common, rare, never = witnesses = [Witness("letter_grid") for _ in range(3)]
    env = single("letter_grid", seat=1, opponents={common: 3, rare: 1, never: 0})
    games = np.zeros(3)
    for seed in [0, *[None] * 399]:
        env.reset(seed=seed)
        games += [bool(witness.seats()) for witness in witnesses]
    assert games.sum() == 400
    assert 270 < games[0] < 330
    assert games[2] == 0


def test_new_opponents_wait_for_the_next_game():
    old, new = Witness("matrio"), Witness("matrio")
    env = single("matrio", seat=0, opponents=old)
    env.reset(seed=0)
    old.seats()
    env.set_opponents(new)
    for _ in range(2):
        env.step(env.action_masks().argmax())
    assert (old.seats(), new.seats()) == ({1, 2, 3}, set())
    episode(env)
    assert (old.seats(), new.seats()) == (set(), {1, 2, 3})
    env.set_opponents(new)
    assert env._episodes._runner.policies == [new]


def test_games_lost_before_the_first_move_are_counted():
    env = single("conquest", seat=3, opponents="heuristic")
    infos = [env.reset(seed=seed, options=AMBUSH)[1] for seed in [0, *[None] * 9]]
    counts = [info["missed_games"] for info in infos]
    assert counts == sorted(counts)
    assert counts[-1] > 0
    assert infos[-1]["missed_payoff"] == pytest.approx(-counts[-1] / 3)
    assert not any(info["out"] for info in infos)
    assert env.reset(seed=0)[1]["missed_games"] == 0


@pytest.mark.slow
def test_a_position_without_the_learner_is_refused():
    env = single("conquest", seat=3)
    with pytest.raises(InputError, match="no decision in"):
        env.reset(seed=0, options={"agents": [{"a1": 4}, {"a8": 4}, {"h8": 4}, {}]})


@every_game
def test_a_pickled_env_has_the_same_future(game):
    env = single(game, opponents={"heuristic": 1, "random": 1})
    env.reset(seed=3)
    twin = pickle.loads(pickle.dumps(env))
    assert frozen(episode(twin)) == frozen(episode(env))


@pytest.mark.parametrize("whole_moves", [False, True])
def test_an_illegal_action_raises_and_changes_nothing(whole_moves):
    env = single("matrio", whole_moves=whole_moves)
    env.reset(seed=0)
    before = env.view()
    for action in (env.action_masks().argmin(), -1, 10**30, 2.0, None, "QS"):
        with pytest.raises(IllegalActionError, match="Legal: "):
            env.step(action)
    with pytest.raises(InputError):
        env.reset(options={"hands": []})
    assert env.view() == before


@pytest.mark.parametrize("whole_moves", [False, True])
def test_an_illegal_action_forfeits_on_request(whole_moves):
    env = single("letter_grid", on_illegal="forfeit", whole_moves=whole_moves)
    env.reset(seed=0)
    for action in (env.action_masks().argmin(), -2, 10**30):
        env.reset(seed=0)
        _, reward, terminated, _, info = env.step(action)
        assert (reward, terminated, info["forfeit"]) == (-1, True, True)


def test_a_step_needs_an_episode():
    env = single("letter_grid")
    with pytest.raises(ResetNeededError):
        env.step(0)
    episode(env, seed=0)
    with pytest.raises(ResetNeededError):
        env.step(0)


def test_an_opponents_illegal_action_is_not_replaced():
    class Cheat(Policy):
        def choose(self, turns):
            return turns.action_mask.argmin(axis=1)

    env = single("letter_grid", seat=1, opponents=Cheat("letter_grid"))
    with pytest.raises(IllegalActionError, match="'Cheat' played illegally"):
        env.reset(seed=0)
    with pytest.raises(ResetNeededError):
        env.step(0)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"seat": 4}, "seat must be"),
        ({"seat": "any"}, "seat must be"),
        ({"oponents": "random"}, "Did you mean 'opponents'"),
        ({"opponents": "heurestic"}, "heuristic"),
        ({"opponents": ["random"] * 2}, "This one has 2"),
        ({"opponents": [None, "random", "random", "random"]}, "not None"),
        ({"opponents": {}}, "at least one"),
        ({"opponents": {"random": -1}}, "weight"),
        ({"opponents": {"random": float("nan")}}, "weight"),
        ({"opponents": Witness("letter_grid")}, "plays letter_grid"),
        ({"shaping": 1.0}, "needs gamma"),
        ({"shaping": 1.0, "gamma": 2}, "gamma must be"),
        ({"skip_forced": True, "whole_moves": True}, "cannot go with"),
    ],
)
def test_a_bad_argument_is_named(options, cause):
    with pytest.raises(InputError, match=cause):
        single("matrio", **options)
