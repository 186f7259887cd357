"""The rules of Letter Grid's two small games."""

import importlib
import random

import gymnasium
import numpy as np
import pytest

import matrio_env
from matrio_env import InputError
from matrio_env.envs.registration import gymnasium_id
from matrio_env.formats.narration import opening, tell
from tests.support import dealt, frozen, legal_names, play_to_the_end, playing, take

TINY, SMALL = "letter_grid_tiny", "letter_grid_small"
DECKS = {TINY: ["4B", "6A"], SMALL: ["3C", "4B", "6A"]}
LABELLINGS = ["ABC", "ACB", "BAC", "BCA", "CAB", "CBA"]
# Under these labels player_0's r1c1, r2c2 and r3c3 count, as A, B and C.
# They are player_1's r3c1, r2c2 and r1c3.
DIAGONAL = "ABC CBA "
DRAWN = DIAGONAL + "6A r3c3  6A r2c2  4B r1c2  4B r1c2"
TIE_BROKEN = DIAGONAL + "6A r1c1  6A r2c2  4B r1c2  3C r1c3  3C r2c1  4B r1c2"

both_games = pytest.mark.parametrize("game", DECKS)


def played(game, names, seed=0, **options):
    env = dealt(game, seed, **options)
    take(env, *names.split())
    return env


def rewards(env):
    return list(env.rewards.values())


def board(**squares):
    """Such as r1c2=(0, "6A"), in player_0's frame."""
    cards = {name: {"seat": seat, "card": card} for name, (seat, card) in squares.items()}
    return [[cards.get(f"r{row}c{column}") for column in "123"] for row in "123"]


def words_in_picture(env, agent=None):
    scene = env.variant.game.draw(env.view(agent))
    return " ".join(getattr(shape, "text", "") for layer in scene.layers for shape in layer)


@both_games
def test_both_players_hold_the_same_public_deck(game):
    env = dealt(game)
    for agent in env.agents:
        assert env.view(agent)["hands"] == [DECKS[game]] * 2


@both_games
def test_there_is_no_deck_to_choose_and_player_0_labels_first(game):
    env = dealt(game)
    for agent in ("player_0", "player_1"):
        assert (env.agent_selection, legal_names(env)) == (agent, set(LABELLINGS))
        take(env, "ABC")


@both_games
def test_player_0_places_first_and_they_alternate_until_both_decks_are_empty(game):
    env = dealt(game)
    movers = [env.view()["to_move"] for action in playing(env) if action is not None]
    assert movers == [0, 1] + [0, 0, 1, 1] * len(DECKS[game])
    assert env.view()["hands"] == [[], []]


def test_a_card_is_played_once_and_on_an_empty_square():
    env = played(SMALL, DIAGONAL + "6A r2c2  4B r1c1")
    assert legal_names(env) == {"4B", "3C"}
    take(env, "3C")
    assert legal_names(env) == {"r1c1", "r1c2", "r1c3", "r2c1", "r2c3", "r3c2", "r3c3"}


@both_games
def test_the_other_sees_neither_the_labels_nor_the_picked_card(game):
    one, other = played(game, "ABC CBA 6A"), played(game, "BCA CBA 4B")
    assert one.view("player_1") == other.view("player_1")
    assert frozen(one.observe("player_1")) == frozen(other.observe("player_1"))


@both_games
def test_resampling_redraws_the_labels_and_the_picked_card_and_nothing_else(game):
    env = played(game, DIAGONAL + "6A")
    views = [env.resample_hidden("player_1", seed).view() for seed in range(200)]
    redrawn = {(view["labels"][0], view["picked"]) for view in views}
    assert redrawn == {(labels, card) for labels in LABELLINGS for card in DECKS[game]}
    assert all(view | {"labels": ["ABC", "CBA"], "picked": "6A"} == env.view() for view in views)


@both_games
def test_the_labels_are_shown_at_the_end(game):
    env = play_to_the_end(played(game, DIAGONAL))
    assert env.view("player_0")["labels"] == env.view("player_1")["labels"] == ["ABC", "CBA"]


@both_games
def test_rows_are_reversed_between_the_frames_and_columns_are_not(game):
    env = played(game, DIAGONAL + "6A r1c1  4B r1c3")
    for agent, top, bottom in (("player_0", 0, 2), (None, 0, 2), ("player_1", 2, 0)):
        seen = env.view(agent)["board"]
        assert (seen[top][0]["card"], seen[bottom][2]["card"]) == ("6A", "4B")


def test_a_card_scores_double_only_on_its_own_letter():
    env = played(TINY, DIAGONAL + "6A r1c1  6A r2c2  4B r3c3  4B r1c2")
    assert env.view()["result"]["points"] == [12 + 4, 6]
    assert rewards(env) == [1, -1]


def test_an_empty_square_that_counts_scores_for_nobody():
    env = played(TINY, DIAGONAL + "6A r1c2  4B r1c3  4B r1c3  6A r1c2")
    assert env.view()["result"]["points"] == [0, 4]
    assert rewards(env) == [-1, 1]


def test_the_higher_total_beats_more_squares():
    env = played(TINY, DIAGONAL + "6A r1c1  6A r2c2  4B r1c2  4B r1c3")
    assert env.view()["result"]["points"] == [12, 10]
    assert rewards(env) == [1, -1]


@pytest.mark.parametrize(
    ("names", "winner"),
    [(TIE_BROKEN, 1), (DIAGONAL + "6A r2c2  6A r3c1  3C r3c3  4B r1c2  4B r1c2  3C r2c1", 0)],
)
def test_equal_totals_go_to_whoever_holds_more_of_the_three_squares(names, winner):
    env = played(SMALL, names)
    assert env.view()["result"] == {"points": [12, 12], "winner": winner, "stake": None}
    assert env.view()["winners"] == [winner]
    assert "12 to 12, holding more of the three squares" in env.render()


@pytest.mark.parametrize(
    ("names", "points"), [(DRAWN, 6), (DIAGONAL + "6A r1c2  6A r1c2  4B r2c1  4B r2c3", 0)]
)
def test_equal_totals_and_equal_squares_are_a_draw(names, points):
    env = played(TINY, names)
    assert env.view()["result"] == {"points": [points] * 2, "winner": None, "stake": None}
    assert rewards(env) == [0, 0]
    assert all(env.terminations.values())
    assert f"a draw at {points} each" in env.render()


@both_games
def test_there_is_no_stake(game):
    for seed in range(10):
        view = play_to_the_end(dealt(game), seed=seed).view()
        assert (view["result"]["stake"], view["net"]) == (None, [0, 0])
        assert view["inventories"] == [DECKS[game]] * 2


@both_games
def test_the_seed_changes_nothing(game):
    def story(seed):
        env = dealt(game, seed, encoder="history")
        return [frozen([env.view(), env.last()]) for _ in playing(env)]

    assert all(story(seed) == story(0) for seed in range(1, 8))


def test_the_score_is_the_points_in_the_round():
    env = played(TINY, DIAGONAL + "6A r1c1  6A r2c2  4B r3c3  4B r1c2", reward="score")
    assert rewards(env) == [16 - 11, 6 - 11]


def test_a_forfeit_costs_as_much_as_the_worst_defeat():
    sweep = DIAGONAL + "6A r1c1  6A r1c1  4B r2c2  4B r1c2  3C r3c3  3C r2c1"
    forfeited = played(SMALL, DIAGONAL + "6A r1c1  9A", reward="score", on_illegal="forfeit")
    assert rewards(forfeited) == rewards(played(SMALL, sweep, reward="score")) == [13, -13]


@both_games
def test_actions_and_observations_are_laid_out_as_in_letter_grid(game):
    small, full = dealt(game), dealt("letter_grid")
    assert small.observation_space("player_0") == full.observation_space("player_0")
    assert all(small.action_name(action) == full.action_name(action) for action in range(78))


@both_games
def test_the_full_games_options_are_refused(game):
    with pytest.raises(InputError, match="rounds"):
        matrio_env.make(game, rounds=2)


@both_games
def test_every_view_of_a_running_game_is_a_position(game):
    env = dealt(game, encoder="history")
    for _ in playing(env):
        if (view := env.view())["status"] == "running":
            position = {key: view[key] for key in ("labels", "starter", "board", "picked")}
            staged = dealt(game, 1, position, encoder="history")
            assert frozen([staged.view(), staged.last()]) == frozen([view, env.last()])


FULL = board(r1c1=(0, "6A"), r1c2=(1, "6A"), r2c1=(0, "4B"), r2c2=(1, "4B"))
LABELLED = {"labels": ["ABC", "CBA"]}


@pytest.mark.parametrize(
    ("position", "reason"),
    [
        ({"labels": [None, "ABC"]}, "^player_0's labels come first"),
        ({"picked": "6A"}, "need both players' labels"),
        (LABELLED | {"starter": 1}, "this game has player_0 start"),
        (LABELLED | {"board": board(r1c1=(1, "6A"))}, "They have placed 0 and 1"),
        (LABELLED | {"board": board(r1c1=(0, "3C"))}, "3C is not among the unplayed cards"),
        (LABELLED | {"board": FULL}, "an empty square and a card for it"),
    ],
)
def test_an_impossible_position_is_refused(position, reason):
    with pytest.raises(InputError, match=reason):
        dealt(TINY, 0, position)


@both_games
def test_there_are_no_deals_to_load(game, tmp_path):
    (tmp_path / "deals.txt").write_text("6A 4B\n6A 4B\n")
    with pytest.raises(InputError, match="Letter Grid has no deals"):
        matrio_env.load_deals(tmp_path / "deals.txt", game)


@both_games
def test_nothing_speaks_of_inventories_rounds_or_stakes(game):
    env = dealt(game)
    rules, said = env.variant.game, []
    for action in playing(env):
        for agent in (None, *env.possible_agents):
            said += [env.render(agent), words_in_picture(env, agent)]
            if action is not None:
                after = env.clone()
                after.step(action)
                said.append(
                    tell(rules, env.view(agent), env.action_name(action), after.view(agent))
                )
    text = " ".join([*said, opening(rules), *rules.how_to_play])
    assert rules.title in text
    for word in (
        "deal",
        "inventory",
        "reserve",
        "round",
        "took",
        "0 won,",
        "1 won,",
        "Seen so far",
    ):
        assert word not in text


@both_games
def test_only_the_mover_has_cards_to_click(game):
    env = played(game, DIAGONAL)
    for agent, cards in (("player_0", DECKS[game]), ("player_1", [])):
        targets = env.variant.game.draw(env.view(agent)).targets
        assert [name for name, _ in targets if name in DECKS[game]] == cards


@pytest.mark.parametrize(("game", "name"), [(TINY, "LetterGridTiny"), (SMALL, "LetterGridSmall")])
def test_the_usual_names_lead_to_the_game(game, name):
    assert importlib.import_module(f"matrio_env.{game}_v0").env().metadata["name"] == f"{game}_v0"
    assert gymnasium_id(game) == f"matrio_env/{name}-v0"
    assert gymnasium.make(gymnasium_id(game)).reset(seed=0)[1]["action_mask"].sum() == 6


def refereed_game(deck, generator):
    """A random game by the rulebook alone: each (seat, legal names, pick), and the tallies."""
    picks = []

    def pick(seat, names):
        picks.append((seat, set(names), generator.choice(names)))
        return picks[-1][2]

    columns, rows = pick(0, LABELLINGS), pick(1, LABELLINGS)[::-1]
    hands, tallies = [list(deck), list(deck)], [(0, 0), (0, 0)]
    empty = [(row, column) for row in range(3) for column in range(3)]
    for seat in [0, 1] * len(deck):
        hands[seat].remove(card := pick(seat, hands[seat]))
        named = {f"r{3 - r if seat else r + 1}c{c + 1}": (r, c) for r, c in empty}
        row, column = named[pick(seat, list(named))]
        empty.remove((row, column))
        if rows[row] == columns[column]:
            points, squares = tallies[seat]
            tallies[seat] = points + int(card[0]) * (2 if rows[row] in card else 1), squares + 1
    return picks, tallies


@both_games
def test_random_games_agree_with_an_independent_referee(game):
    generator, count = random.Random(0), 2000
    games = [refereed_game(DECKS[game], generator) for _ in range(count)]
    points = np.array([[total for total, _ in tallies] for _, tallies in games])
    wins = np.array([(first > second) - (first < second) for _, (first, second) in games])
    assert set(wins) == {-1, 0, 1}
    # Two cards never add up to one, so only the larger game has ties to break.
    assert wins[points[:, 0] == points[:, 1]].any() == (game == SMALL)

    names = np.array(dealt(game).variant.game.actions.names)
    actions = {name: action for action, name in enumerate(names)}
    for reward, paid in (("win", wins), ("score", (points[:, 0] - points[:, 1]) / 2)):
        batch = matrio_env.make_batch(game, count, 0, reward=reward, autoreset=False)
        step = batch.reset()
        for turn in zip(*(picks for picks, _ in games), strict=True):
            seats, legal, picked = zip(*turn, strict=True)
            assert not step.terminated.any()
            assert not step.rewards.any()
            assert tuple(step.player) == seats
            assert tuple(set(names[mask > 0].tolist()) for mask in step.action_mask) == legal
            step = batch.step(np.array([actions[name] for name in picked]))
        assert step.terminated.all()
        assert np.array_equal(step.rewards, np.stack([paid, -paid], axis=1))
