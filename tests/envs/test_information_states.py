"""`information_state` is equal exactly when an agent's own actions and distinct views are."""

import copy
import pickle
from collections import defaultdict

import numpy as np
import pytest

from matrio_env import GameBatch, InputError, make_batch
from tests.games.conquest.table import ARCHITECT, SMITH, ZION, staged
from tests.support import (
    SMALL_GAMES,
    dealt,
    every_game,
    every_short_variant,
    play_to_the_end,
    short,
    take,
)


class Census:
    """Numbers every history that is met, and checks that each has one information state."""

    def __init__(self):
        self.numbers, self.state_of, self.history_of, self.meetings = {}, {}, {}, 0
        self.key_of, self.known_by = {}, {}

    def extended(self, history, event):
        return self.numbers.setdefault((history, event), len(self.numbers))

    def meet(self, history, state):
        self.meetings += 1
        assert self.state_of.setdefault(history, state) == state, "one history, two states"
        assert self.history_of.setdefault(state, history) == history, "one state, two histories"

    def meet_mover(self, env):
        """A batch's key tells the same games apart, as far as the game's state can."""
        (key,) = GameBatch.from_envs([env]).information_states().tolist()
        agent = env.agent_selection
        state = env.information_state(agent)
        known = state if env.variant.game.history else repr(env.view(agent))
        assert self.key_of.setdefault(state, key) == key, "one state, two keys"
        assert self.known_by.setdefault(key, known) == known, "one key, two states"


class Followed:
    """An env, and the plain model of each agent's history in it."""

    def __init__(self, env, census):
        self.env, self.census = env, census
        self.histories = dict.fromkeys(env.possible_agents, (None, None))
        self._look()

    def after(self, action, duplicate=lambda env: env.clone()):
        """A copy that has taken `action`, or has been forfeited if that is None."""
        other, mover = copy.copy(self), self.env.agent_selection
        other.env, (history, view) = duplicate(self.env), self.histories[mover]
        other.histories = self.histories | {mover: (self.census.extended(history, action), view)}
        other.env.forfeit() if action is None else other.env.step(action)
        other._look()
        return other

    def _look(self):
        for agent, (history, last_view) in self.histories.items():
            view = repr(self.env.view(agent))
            if view != last_view:
                history = self.census.extended(history, view)
            self.histories[agent] = history, view
            self.census.meet(history, self.env.information_state(agent))
        if self.env.legal_actions():
            self.census.meet_mover(self.env)


def pickled(env):
    return pickle.loads(pickle.dumps(env))


def branch_out(game, depth):
    """Forfeit, or take one of the first two actions, which often transpose, `depth` times."""
    actions = game.env.legal_actions()
    if actions:
        game.after(None)
    for action in actions[:2] if depth else ():
        branch_out(game.after(action), depth - 1)


def check_related_games(game, options, seed, length):
    """One deal and its twin for each agent, which make the same picks for as long as they can."""
    census, generator, env = Census(), np.random.default_rng(seed), dealt(game, seed, **options)
    twins = [env.resample_hidden(agent, seed) for agent in env.possible_agents[:2]]
    games = [Followed(each, census) for each in (env, *twins)]
    for pick in range(length):
        games = [each for each in games if each.env.legal_actions()]
        if not games:
            break
        if pick % 7 == 0:
            branch_out(games[0], 2)
            games[0].after(games[0].env.legal_actions()[0], pickled)
        wanted = int(generator.choice(games[0].env.legal_actions()))
        games = [
            each.after(wanted if wanted in legal else legal[0])
            for each in games[: 3 if pick < 20 else 1]
            for legal in [each.env.legal_actions()]
        ]
    fewest = 30 if game in SMALL_GAMES else 100
    assert fewest < len(census.state_of) < 0.95 * census.meetings


@every_game
def test_information_states_are_equal_exactly_when_histories_are(game):
    check_related_games(game, short(game), 0, 50)


@pytest.mark.slow
@every_short_variant
@pytest.mark.parametrize("seed", range(1, 3))
def test_information_states_match_histories_in_many_games(game, options, seed):
    check_related_games(game, options, seed, 400)


def taking(game, *names):
    for name in names:
        game = game.after(game.env.parse_action(name))
    return game


def differ_for(one, other):
    """The seats whose information states tell two games apart."""
    agents = enumerate(one.possible_agents)
    return {s for s, a in agents if one.information_state(a) != other.information_state(a)}


def assert_look_alike(one, other, agent):
    assert np.array_equal(*(env.observe(agent)["observation"] for env in (one, other)))


def test_the_order_of_a_deck_is_remembered_by_its_owner_alone():
    start = Followed(dealt("letter_grid"), Census())
    first, second = start.env.legal_actions()[:2]
    one, other = start.after(first).after(second), start.after(second).after(first)
    assert_look_alike(one.env, other.env, "player_0")
    assert differ_for(one.env, other.env) == {0}


def test_the_order_of_two_moves_is_remembered_by_everyone():
    start = Followed(staged(SMITH, "transport", {SMITH: "a8 c8"}, rolls=[1, 1]), Census())
    moves = ("from a8", "to a7"), ("from c8", "to c7")
    one, other = (taking(start, *first, *second) for first, second in (moves, moves[::-1]))
    assert_look_alike(one.env, other.env, "player_0")
    assert differ_for(one.env, other.env) == {0, 1, 2, 3}


def test_the_order_in_which_cards_were_covered_is_remembered():
    played = play_to_the_end(dealt("matrio", 1))
    env, census = dealt("matrio", 1), Census()
    for action in played.actions_taken[:80]:
        env.step(action)
    start, by_observation = Followed(env, census), defaultdict(set)
    mover, cards = env.agent_selection, env.legal_actions()[:2]
    for order in (cards, cards[::-1]):
        game, due = start, list(order)
        while game.env.view()["hand_sizes"] != [max(n - 3, 0) for n in env.view()["hand_sizes"]]:
            is_due = due and game.env.agent_selection == mover and not game.env.view()["picked"]
            game = game.after(due.pop() if is_due else game.env.legal_actions()[0])
        observation = game.env.observe(mover)["observation"].tobytes()
        by_observation[observation].add(game.env.information_state(mover))
    assert [len(states) for states in by_observation.values()] == [2]


def test_a_move_that_only_the_view_shows_is_remembered():
    """An agent dies on one square or another, and nobody is asked, since nobody holds a card."""
    board = {SMITH: "a8 d4", ARCHITECT: "d5:30 e4:30"}
    start = Followed(staged(SMITH, "transport", board, rolls=[1]), Census())
    one, other = (taking(start, "from d4", f"to {square}") for square in ("d5", "e4"))
    assert_look_alike(one.env, other.env, f"player_{ZION}")
    assert differ_for(one.env, other.env) == {0, 1, 2, 3}


@pytest.mark.parametrize(("game", "picks"), [("matrio", 0), ("letter_grid", 14)])
def test_a_card_picked_before_a_forfeit_is_remembered_by_its_picker_alone(game, picks):
    start = Followed(dealt(game), Census())
    for _ in range(picks):
        start = start.after(start.env.legal_actions()[0])
    one, other = (start.after(card).after(None) for card in start.env.legal_actions()[:2])
    assert differ_for(one.env, other.env) == {start.env.view()["to_move"]}


def test_a_set_that_is_being_picked_leaves_no_mark_on_the_others():
    start = staged(SMITH, "mission", hands={SMITH: "7S 7D 7C"})
    env = start.clone()
    take(env, "trio", "7D", "7S")
    assert differ_for(env, start) == {SMITH}


@every_game
def test_a_forfeit_is_the_same_however_it_is_made(game):
    one, other = (dealt(game, on_illegal="forfeit", **short(game)) for _ in range(2))
    one.forfeit()
    assert differ_for(one, other) == set(range(len(one.possible_agents)))
    other.step(-1)
    assert not differ_for(one, other)


@every_game
def test_a_game_from_a_batch_has_its_true_information_state_or_none(game):
    env = dealt(game, 3)
    for _ in range(8):
        env.step(env.legal_actions()[-1])
    agent, copied = env.agent_selection, GameBatch.from_envs([env]).env(0)
    for each in (copied, copied.clone(), pickled(copied), copied.resample_hidden(agent, 0)):
        if game == "conquest":
            with pytest.raises(InputError, match="comes from a batch"):
                each.information_state(agent)
        else:
            assert each.information_state(agent) == env.information_state(agent)
    copied.reset(seed=3)
    assert copied.information_state(agent) == dealt(game, 3).information_state(agent)


@every_game
def test_a_batchs_keys_depend_only_on_what_the_movers_know(game):
    batch = make_batch(game, 64, seed=0, **short(game))
    batch.reset()
    for pick in range(200):
        before, keys = batch.raw_states().tobytes(), batch.information_states()
        assert batch.raw_states().tobytes() == before
        assert (batch.resample_hidden(pick).information_states() == keys).all()
        assert (batch.information_states([5, 2]) == keys[[5, 2]]).all()
        batch.step(batch.random_actions())
        # Conquest's state keeps no history, and a tied fight comes back to where it began.
        assert (batch.information_states() != keys).mean() >= (0.9 if game == "conquest" else 1)
