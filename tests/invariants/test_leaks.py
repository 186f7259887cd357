"""Nothing that a player is shown depends on what that player does not know."""

import pickle

import numpy as np
import pytest

import matrio_env
from matrio_env import GameBatch
from matrio_env.baselines import Policy, evaluate, load_policy
from matrio_env.wrappers import SingleSeatVectorEnv
from tests.support import (
    SMALL_GAMES,
    STYLES,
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
    # A small game hides one labelling in six, so two redraws often repeat it or each other.
    assert np.mean(changed) > (0.25 if game in SMALL_GAMES else 0.5)


@every_game_with_chance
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


class Diarist(Policy):
    """Plays at random. It signs its memory, and checks that it is only ever handed its own."""

    memory_size = 3  # the seat, the decisions so far, and the game: none of them is ever zero

    def __init__(self, game):
        super().__init__(game, seed=0)
        self.games, self.recalled = set(), 0

    def choose(self, turns):
        # Only a test may look at the real games.
        for row, seed in enumerate(turns._games.raw_states()["seed"].tolist()):
            seat, mark = turns.player[row] + 1, seed % 2**20 + 1
            if turns.memory[row].any():
                assert turns.memory[row, [0, 2]].tolist() == [seat, mark]
                self.recalled += 1
            self.games.add(seed)
            turns.memory[row] = seat, turns.memory[row, 1] + 1, mark
        return turns.sample(turns.action_mask)


class Dreamer(Policy):
    """Keeps the worlds that it imagines."""

    def choose(self, turns):
        self.worlds = [turns.imagine(3), turns.imagine(3, seed=1)]
        return turns.action_mask.argmax(axis=1)


def imagined(env):
    dreamer = Dreamer(env.game, seed=0)
    dreamer.act(env)
    return dreamer.worlds


def remember(env, policy, secrets):
    """Give every seat of `env` a memory of its own secret, and the mover a draft of one."""
    for seat in (*range(len(env.possible_agents)), env.view()["to_move"]):
        env.memories.commit()
        memory = np.full((1, policy.memory_size), secrets[seat])
        env.memories.write(policy.memory_key, np.array([0]), np.array([seat]), memory, acted=True)


def remembered(games, policy, row=0):
    """The first number of each seat's memory, once any draft has taken effect."""
    memories, seats = games.memories.take(np.array([row])), np.arange(games.variant.game.players)
    memories.commit()
    return memories.read(policy.memory_key, 0 * seats, seats)[:, 0].tolist()


def everything_in(batch):
    """All that can be got out of a batch, now and later. `batch` is played."""
    found = [batch.raw_states().tobytes(), pickle.dumps(batch.memories), batch.hidden()]
    for _ in range(12):
        found += [actions := batch.random_actions(), batch.step(actions)]
    return frozen([found, batch.reset(), batch.raw_states().tobytes(), batch.random_actions()])


def running_positions(game, seed, options, count, style="random"):
    return (e for e in positions(dealt(game, seed, **options), count, style) if e.legal_actions())


@every_style
@every_short_variant
def test_imagined_worlds_depend_only_on_what_the_mover_knows(game, options, style):
    diarist, seats = Diarist(game), np.arange(len(dealt(game).agents))
    for seed, env in enumerate(running_positions(game, 7, options, 10, style)):
        mover, found = env.view()["to_move"], []
        for number, real in enumerate(
            [env.clone(), env.resample_hidden(env.agent_selection, seed)]
        ):
            remember(real, diarist, np.where(seats == mover, 1, 2 + number))
            found.append([everything_in(worlds) for worlds in imagined(real)])
        assert found[0] == found[1]


@every_short_variant
def test_imagined_worlds_look_real_to_the_mover_and_differ_from_each_other(game, options):
    for env in running_positions(game, 8, options, 8):
        mover = env.view()["to_move"]
        for worlds in imagined(env):
            audit(worlds)
            assert all(worlds.view(row, mover) == env.view(f"player_{mover}") for row in range(3))
            assert (worlds.observe() == env.last()[0]["observation"]).all()
            assert (worlds.action_masks() == env.last()[0]["action_mask"]).all()
            assert len({*worlds.raw_states()["seed"], *env.raw_states()["seed"]}) == 4


@every_style
@every_short_variant
def test_a_resampled_batch_depends_only_on_what_its_seats_know(game, options, style):
    envs = [env.clone() for env in positions(dealt(game, 9, **options), 16, style)]
    batch = GameBatch.from_envs(envs)
    before, rows = batch.raw_states().tobytes(), np.arange(len(batch))
    for given in (None, *((rows + shift) % batch.num_players for shift in range(2))):
        seats = batch.player if given is None else given
        direct, other = batch.resample_hidden(1, given), batch.resample_hidden(2, given)
        audit(direct)
        assert frozen(direct.observe(seats)) == frozen(batch.observe(seats))
        assert all(direct.view(row, seats[row]) == batch.view(row, seats[row]) for row in rows)
        assert frozen(direct.hidden(seats)) != frozen(batch.hidden(seats))
        assert everything_in(direct) == everything_in(other.resample_hidden(1, given))
    assert batch.raw_states().tobytes() == before


@every_game
def test_resampling_and_imagining_drop_the_other_seats_memory(game):
    env, diarist = dealt(game), Diarist(game)
    seats = range(len(env.possible_agents))
    remember(env, diarist, [seat + 1 for seat in seats])
    for seat in seats:
        own = [(seat + 1) * (other == seat) for other in seats]
        assert remembered(env.resample_hidden(f"player_{seat}", 0), diarist) == own
        assert remembered(GameBatch.from_envs([env]).resample_hidden(0, seat), diarist) == own
        if seat == env.view()["to_move"]:
            assert all(remembered(worlds, diarist, 2) == own for worlds in imagined(env))
    assert remembered(env, diarist) == [seat + 1 for seat in seats]


def play_by_act(game, policy):
    envs = [dealt(game, seed, **short(game)) for seed in range(2)]
    for step in range(160):
        for env in envs:
            if is_done(env) or step == 50:
                env.reset()
            env.step(policy.act(env))


def play_by_act_batch(game, policy):
    batch = matrio_env.make_batch(game, 4, seed=0, **short(game))
    batch.reset()
    for step in range(300):
        batch.step(policy.act_batch(batch))
        if step == 20:
            batch.deal([1])
            batch.put([2], batch.take([3]))


def play_in_the_arena(game, policy):
    policy.deals_at_once = 1
    evaluate(game, policy, policy, games=8, options=short(game))


def play_as_an_opponent(game, policy):
    envs = SingleSeatVectorEnv(game, 3, opponents=policy, **short(game))
    envs.reset(seed=0)
    for _ in range(100):
        envs.step(envs.action_masks().argmax(axis=1))


@every_game
@pytest.mark.parametrize(
    "play", [play_by_act, play_by_act_batch, play_in_the_arena, play_as_an_opponent]
)
def test_a_seats_memory_never_holds_what_another_seat_or_game_wrote(game, play):
    diarist = Diarist(game)
    play(game, diarist)
    assert len(diarist.games) > 1
    assert diarist.recalled > (3 if game in SMALL_GAMES else 5) * len(diarist.games)


@every_short_variant
def test_resampling_leaves_the_agents_information_state_as_it_is(game, options):
    for seed, env in enumerate(positions(dealt(game, 10, **options), 4)):
        for agent in env.agents:
            real, other = env.clone(), env.resample_hidden(agent, seed)
            assert other.information_state(agent) == env.information_state(agent)
            if env.legal_actions():
                real.forfeit()
                other.forfeit()
                for each in (other, real.resample_hidden(agent, seed)):
                    assert each.information_state(agent) == real.information_state(agent)


@every_game
def test_an_information_state_does_not_count_the_secret_picks_of_others(game):
    secrets = 0
    for env in running_positions(game, 11, short(game), 12):
        before = {agent: env.information_state(agent) for agent in env.agents}
        outcomes = [env.clone() for _ in env.legal_actions()[:3]]
        for outcome, action in zip(outcomes, env.legal_actions(), strict=False):
            outcome.step(action)
        for agent in set(env.agents) - {env.agent_selection}:
            views = [repr(each.view(agent)) for each in (env, *outcomes)]
            states = [before[agent], *(each.information_state(agent) for each in outcomes)]
            assert len(set(views)) == len(set(states)) == len(set(zip(views, states, strict=True)))
            secrets += len(set(views)) < len(views)
    # Conquest's only secret picks are a set's, which are staged in test_information_states.py.
    assert secrets or game not in ("matrio", "letter_grid", *SMALL_GAMES)
