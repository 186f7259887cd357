"""Nothing that a player is shown depends on what that player does not know."""

import numpy as np
import pytest

import matrio_env
from matrio_env.baselines import load_policy
from tests.support import (
    STYLES,
    audit,
    dealt,
    every_encoder,
    every_game,
    every_style,
    every_variant,
    frozen,
    future,
    is_done,
    positions,
    short,
    snapshot,
)


def shown_to(env, agent):
    return {
        "observation": frozen(env.observe(agent)),
        "view": env.view(agent),
        "text": env.render(agent),
        "info": frozen(env.infos[agent]),
        "turn": env.agent_selection,
        "outcome": (env.rewards, env.terminations, env.truncations),
    }


@every_style
@every_variant
def test_a_player_cannot_tell_a_resampled_game_from_the_real_one(game, options, style):
    start = dealt(game, 1, mask_in_info=True, **options)
    for seed, env in enumerate(positions(start, 18, style)):
        for agent in env.agents:
            other = env.resample_hidden(agent, seed)
            audit(other)
            assert shown_to(other, agent) == shown_to(env, agent)


@every_encoder
def test_no_encoder_leaks(game, encoder):
    for seed, env in enumerate(positions(dealt(game, 2, encoder=encoder, **short(game)), 6)):
        for agent in env.agents:
            other = env.resample_hidden(agent, seed)
            assert frozen(other.observe(agent)) == frozen(env.observe(agent))


@every_style
@every_variant
def test_resampling_depends_only_on_the_players_knowledge(game, options, style):
    for seed, env in enumerate(positions(dealt(game, 3, **options), 8, style)):
        for agent in {env.agent_selection, env.agents[seed % len(env.agents)]}:
            direct = env.resample_hidden(agent, seed)
            indirect = env.resample_hidden(agent, 1000).resample_hidden(agent, seed)
            assert direct.view() == indirect.view()
            assert future(direct, 25) == future(indirect, 25)
            direct.reset()
            indirect.reset()
            assert direct.view() == indirect.view()


@every_variant
def test_resampling_redraws_hidden_things_and_leaves_the_original_alone(game, options):
    changed = []
    for env in positions(dealt(game, 4, **options), 9):
        before = snapshot(env)
        views = [env.resample_hidden(env.agent_selection, seed).view() for seed in (0, 1)]
        changed.append(env.view() != views[0] != views[1])
        assert snapshot(env) == before
    assert np.mean(changed) > 0.5


@every_game
def test_resampling_brings_new_future_chance(game):
    env = dealt(game)
    others = [env.resample_hidden("player_0", seed) for seed in (0, 1, None)]
    for each in (env, *others):
        each.reset()
    assert len({repr(future(each, 20)) for each in (env, *others)}) == 4


@every_style
@every_variant
def test_policies_act_the_same_whatever_is_hidden(game, options, style):
    for seed, env in enumerate(positions(dealt(game, 5, **options), 25, style)):
        if not is_done(env):
            other = env.resample_hidden(env.agent_selection, seed)
            for name in STYLES:
                chosen = [load_policy(name, game, seed).act(each) for each in (env, other)]
                assert chosen[0] == chosen[1], name


@every_game
def test_the_reason_for_a_refusal_gives_nothing_away(game):
    def refusal(env, action):
        with pytest.raises(matrio_env.IllegalActionError) as raised:
            env.step(action)
        return str(raised.value)

    for env in positions(dealt(game, 6, **short(game)), 3):
        other = env.resample_hidden(env.agent_selection, 0)
        for action in np.flatnonzero(env.last()[0]["action_mask"] == 0):
            assert refusal(env, action) == refusal(other, action)
