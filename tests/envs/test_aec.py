"""What every game promises through the PettingZoo adapter."""

import copy
import importlib
import json
import pickle
from itertools import islice

import numpy as np
import pettingzoo
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pettingzoo.test import api_test, seed_test
from pettingzoo.utils import TerminateIllegalWrapper

import matrio_env
from tests.support import (
    audit,
    dealt,
    every_encoder,
    every_game,
    every_game_with_chance,
    every_short_variant,
    every_style,
    every_variant,
    frozen,
    future,
    is_done,
    playing,
    positions,
    short,
    snapshot,
)

seeds = st.integers(0, 2**64 - 1)


# PettingZoo advises against dict observations, except in its own masked games.
@pytest.mark.filterwarnings("ignore::UserWarning:pettingzoo.test.api_test")
@pytest.mark.parametrize("extra", [{}, {"leave_when_out": True, "reward": "score"}], ids=str)
@every_short_variant
def test_pettingzoo_api_test_passes(game, options, extra):
    env = matrio_env.make(game, **options, **extra)
    for agent in env.possible_agents:
        env.action_space(agent).seed(0)
    api_test(env, num_cycles=150)


@every_game
def test_pettingzoo_seed_test_passes(game):
    seed_test(lambda: matrio_env.make(game, **short(game)), num_cycles=100)


@every_game
def test_every_entry_point_gives_the_same_game(game):
    module = importlib.import_module(f"matrio_env.{game}_v0")
    envs = [module.env(reward="score"), module.raw_env(reward="score")]
    if hasattr(pettingzoo, "make"):
        envs.append(pettingzoo.make("aec", f"matrio_env/{game}-v0", reward="score"))
    for env in envs:
        env.reset(seed=3)
        assert env.metadata["name"] == f"{game}_v0"
        assert env.unwrapped.options["reward"] == "score"
        assert snapshot(env.unwrapped) == snapshot(dealt(game, 3))


@every_game
def test_agents_are_numbered_and_have_equal_spaces(game):
    env = matrio_env.make(game)
    for seat, agent in enumerate(env.possible_agents):
        assert agent == f"player_{seat}"
        assert env.observation_space(agent) == env.observation_space("player_0")
        assert env.action_space(agent) == env.action_space("player_0")


@every_style
@every_variant
def test_an_action_succeeds_exactly_when_the_mask_allows_it(game, options, style):
    for env in positions(dealt(game, 1, **options), 3, style):
        before = snapshot(env)
        mask = env.observe(env.agent_selection)["action_mask"]
        assert np.flatnonzero(mask).tolist() == env.legal_actions()
        for action, allowed in enumerate(mask):
            if allowed:
                other = env.clone()
                other.step(action)
                audit(other)
            else:
                with pytest.raises(matrio_env.IllegalActionError):
                    env.step(action)
        assert snapshot(env) == before


@every_style
@every_variant
def test_only_the_agent_to_move_has_legal_actions(game, options, style):
    env = dealt(game, 2, **options)
    for action in islice(playing(env, style), 400):
        able = [agent for agent in env.agents if env.observe(agent)["action_mask"].any()]
        assert able == ([] if action is None else [env.agent_selection])


@every_style
@every_encoder
def test_observations_lie_in_their_space(game, encoder, style):
    for env in positions(dealt(game, 3, encoder=encoder, **short(game)), 15, style):
        for agent in env.agents:
            assert env.observation_space(agent).contains(env.observe(agent))


@every_encoder
def test_a_kept_observation_never_changes(game, encoder):
    env = dealt(game, encoder=encoder)
    kept = [(seen := env.last()[0], frozen(seen)) for _ in islice(playing(env), 30)]
    env.reset()
    env.last()
    assert all(frozen(seen) == as_it_was for seen, as_it_was in kept)


@every_game
def test_writing_to_what_an_env_returns_does_not_change_it(game):
    env = dealt(game)
    before = snapshot(env)
    for array in (*env.last()[0].values(), env.state()):
        array.fill(1)
    for value in env.view().values():
        if isinstance(value, list | dict):
            value.clear()
    assert snapshot(env) == before


@every_game
def test_the_encoders_hold_the_same_numbers(game):
    flat, named, planes = (dealt(game, encoder=name) for name in ("flat", "dict", "planes"))
    for action in islice(playing(flat), 25):
        vector, blocks, image = (env.last()[0]["observation"] for env in (flat, named, planes))
        assert vector.dtype == image.dtype == np.float32
        parts = [block.ravel() for block in blocks.values()]
        assert np.array_equal(np.sort(np.concatenate(parts)), np.sort(vector))
        assert image.ndim == 3
        assert {0, *image.ravel().tolist()} == {0, *vector.tolist()}
        named.step(action)
        planes.step(action)


@every_style
@every_variant
def test_every_pick_shows_in_the_observation_of_its_picker(game, options, style):
    env = dealt(game, 4, **options)
    picker = before = None
    for action in islice(playing(env, style), 400):
        assert picker is None or frozen(env.observe(picker)) != before
        picker = None if action is None else env.agent_selection
        before = picker and frozen(env.observe(picker))


@every_variant
def test_the_state_lies_in_its_space_and_holds_every_observation(game, options):
    for env in positions(dealt(game, 5, **options), 10, "heuristic"):
        observed = np.concatenate([env.observe(agent)["observation"] for agent in env.agents])
        assert env.state_space.contains(env.state())
        assert np.array_equal(env.state()[: len(observed)], observed)


@every_style
@every_variant
def test_views_are_plain_json_and_render_as_text(game, options, style):
    for env in positions(dealt(game, 6, **options), 10, style):
        for agent in (None, *env.agents):
            view = env.view(agent)
            assert repr(json.loads(json.dumps(view, allow_nan=False))) == repr(view)
            assert view["to_move"] is None or f"player_{view['to_move']}" == env.agent_selection
            assert "player_0" in env.render(agent)


@pytest.mark.parametrize("agent", [0, ""])
@pytest.mark.parametrize("method", ["render", "picture"])
def test_a_falsy_agent_is_not_taken_for_the_spectator(method, agent):
    with pytest.raises(matrio_env.InputError, match="player_0"):
        getattr(dealt("matrio"), method)(agent)


@every_game
def test_pettingzoos_own_wrapper_can_end_a_game(game):
    env = TerminateIllegalWrapper(matrio_env.make(game), illegal_reward=-5)
    env.reset(seed=0)
    mover, paid = env.agent_selection, {}
    env.step(env.last()[0]["action_mask"].argmin())
    for agent in env.agent_iter():
        paid[agent] = env.last()[1]
        env.step(None)
    assert paid == dict.fromkeys(env.possible_agents, 0) | {mover: -5}
    env.reset(seed=0)
    assert future(env.unwrapped, 5) == future(dealt(game), 5)


@every_short_variant
def test_infos_are_numeric_and_keep_their_keys(game, options):
    env = dealt(game, **options)
    keys = set(env.infos["player_0"])
    for _ in playing(env):
        assert list(env.infos) == env.agents
        for info in env.infos.values():
            assert set(info) == keys
            assert all(isinstance(value, int | float) for value in info.values())


@every_game
def test_mask_in_info_repeats_each_agents_mask(game):
    env = dealt(game, mask_in_info=True, leave_when_out=True, **short(game))
    for _ in playing(env):
        for agent in env.agents:
            mask = env.observe(agent)["action_mask"]
            assert np.array_equal(env.infos[agent]["action_mask"], mask)


@every_game
def test_action_names_are_unique_and_parse_however_they_are_typed(game):
    env = matrio_env.make(game)
    for action in range(env.action_space("player_0").n):
        name = env.action_name(action)
        for typed in (name, name.lower(), name.upper(), f" {' '.join(name)} "):
            assert env.parse_action(typed) == action


@pytest.mark.parametrize(
    "duplicate",
    [lambda env: env.clone(), copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))],
    ids=["clone", "deepcopy", "pickle"],
)
@every_short_variant
def test_a_copy_has_the_same_future_and_shares_nothing(game, options, duplicate):
    for seed, steps in enumerate((0, 7, 30, 10**6)):
        env = dealt(game, seed, **options)
        for _ in zip(range(steps), playing(env), strict=False):
            pass
        before, other = snapshot(env), duplicate(env)
        expected = future(other)
        other.reset()
        assert snapshot(env) == before
        assert future(env) == expected
        env.reset()
        assert snapshot(env) == snapshot(other)


@every_encoder
def test_a_pickle_keeps_its_encoder(game, encoder):
    env = dealt(game, encoder=encoder)
    assert future(pickle.loads(pickle.dumps(env)), 5) == future(env, 5)


@every_game
@given(seed=seeds, earlier=seeds)
def test_a_seed_gives_the_same_game_whatever_came_before(game, seed, earlier):
    used = dealt(game, earlier)
    future(used, 20)
    used.reset(seed=seed)
    assert future(used, 20) == future(dealt(game, seed), 20)


@every_game_with_chance
@given(seed=seeds)
def test_reset_without_a_seed_continues_the_stream(game, seed):
    played, idle = dealt(game, seed), dealt(game, seed)
    first = future(played, 20)
    played.reset()
    idle.reset()
    assert future(played, 20) == future(idle, 20) != first


@every_game_with_chance
def test_unseeded_envs_differ(game):
    assert future(dealt(game, None)) != future(dealt(game, None))


@every_game
def test_the_options_of_pettingzoos_api_test_give_a_plain_deal(game):
    assert snapshot(dealt(game, position={"options": 1})) == snapshot(dealt(game))


@every_game
def test_agent_iter_runs_a_whole_game_or_stops_at_its_limit(game):
    env = dealt(game, **short(game))
    assert len(list(env.agent_iter(3))) == 3
    generator, finished = np.random.default_rng(0), []
    for agent in env.agent_iter():
        finished += [agent] if is_done(env) else []
        env.step(None if is_done(env) else generator.choice(env.legal_actions()))
    assert sorted(finished) == env.possible_agents
