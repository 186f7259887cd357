"""The rules of MatriO, its derived features and its heuristic."""

import functools
import gzip
import json
from collections import Counter
from itertools import islice

import numpy as np
import pytest

import matrio_env
from matrio_env.baselines import evaluate, load_policy
from tests.support import ROOT, dealt, legal_names, playing, positions, take

RANKS = ["A", *map(str, range(2, 11)), "J", "Q", "K"]
DECK = [rank + suit for rank in RANKS for suit in "SDCH" if rank + suit not in ("4C", "10D")]
DECK += ["X1", "X2"]
LINES = ["r1", "r2", "r3", "c1", "c2", "c3"]
TRAYS = [line + suit for line in LINES for suit in "SDCH"]
REFEREED_GAMES = ROOT.parent / "shared" / "data" / "matrio_games.jsonl.gz"


def board(**lines):
    """Trays from lines such as r1="7S . 5C 7H", where a dot is an empty tray."""
    return {
        line + suit: card
        for line, cards in lines.items()
        for suit, card in zip("SDCH", cards.split(), strict=True)
        if card != "."
    }


def staged(hand, trays, owners=None, **options):
    """player_0 is to move with `hand`. The others share the rest of the deck."""
    rest = [card for card in DECK if card not in [*hand.split(), *trays.values()]][:39]
    hands = [hand.split(), rest[0::3], rest[1::3], rest[2::3]]
    return dealt("matrio", position={"hands": hands, "trays": trays, "owners": owners}, **options)


def ending(hands, trays, owners, **options):
    position = {"hands": [hand.split() for hand in hands], "trays": trays, "owners": owners}
    return dealt("matrio", position=position, **options)


def trays_for(card, trays):
    env = staged(card, trays)
    take(env, card)
    return legal_names(env)


def only_first_cell(owner):
    return [[owner, None, None], [None] * 3, [None] * 3]


SPADES_FILLED = {f"{line}S": f"{rank}S" for rank, line in enumerate(LINES, 2)}
RULEBOOK_BOARD = board(
    r1="KD JD 8D JS", r2="6S X1 8C 7C", r3="5S QH AC 9S",
    c1="4D 2D 6C 8H", c2="7S 5D 2S 9H", c3="8S AD JC AH",
)  # fmt: skip
ONE_TRAY_LEFT = {**RULEBOOK_BOARD, "c3H": None}


def test_the_deck_is_dealt_thirteen_cards_each():
    hands = dealt("matrio").view()["hands"]
    assert [len(hand) for hand in hands] == [13] * 4
    assert sorted(card for hand in hands for card in hand) == sorted(DECK)


def test_each_card_is_equally_likely_to_reach_each_seat():
    batch = matrio_env.make_batch("matrio", 4000, seed=0, encoder="dict")
    batch.reset()
    for seat in range(4):
        assert batch.observe(seat)["hand"].mean(axis=0) == pytest.approx(0.25, abs=0.03)


def test_a_player_sees_only_their_own_hand_and_pick():
    env = staged("QS KH", board(r1="7S . . ."))
    take(env, "QS")
    assert env.view("player_0")["hands"] == [["QS", "KH"], None, None, None]
    assert [env.view(agent)["picked"] for agent in env.agents] == ["QS", None, None, None]


@pytest.mark.parametrize("seed", range(4))
def test_the_holder_of_the_two_of_clubs_starts_with_any_card(seed):
    env = dealt("matrio", seed)
    hand = env.view()["hands"][env.view()["to_move"]]
    assert "2C" in hand
    assert legal_names(env) == set(hand)


def test_lead_two_of_clubs_binds_the_first_move_only():
    env = dealt("matrio", lead_two_of_clubs=True)
    assert legal_names(env) == {"2C"}
    take(env, "2C", "r1C")
    assert len(legal_names(env)) == 13


def test_a_set_deal_is_played_in_rising_seat_order_at_two_actions_a_move():
    hands = [DECK[(seat + 3) % 4 :: 4] for seat in range(4)]
    env = dealt("matrio", position={"hands": hands})
    assert list(map(set, env.view()["hands"])) == list(map(set, hands))
    movers = [env.view()["to_move"] for _ in islice(playing(env), 10)]
    assert movers == [3, 3, 0, 0, 1, 1, 2, 2, 3, 3]


def test_a_card_must_go_on_an_empty_tray_of_its_suit():
    assert trays_for("QS", board(r1="7S KD . .", c2="2S . . .")) == {"r2S", "r3S", "c1S", "c3S"}


def test_once_its_suit_is_filled_a_card_covers_any_tray_but_fills_none():
    assert trays_for("QS", {**SPADES_FILLED, "r1H": "7H"}) == {*SPADES_FILLED, "r1H"}


def test_a_joker_goes_on_any_tray():
    assert trays_for("X1", board(r1="7S KD . .")) == set(TRAYS)


def test_a_joker_fills_a_tray_and_can_be_covered():
    env = staged("QS", {**SPADES_FILLED, "c3S": "X1"})
    take(env, "QS", "c3S")
    assert env.view()["trays"]["c3S"] == "QS"
    assert "X1" in env.view()["covered"]


@pytest.mark.parametrize(
    ("card", "value"),
    [("AC", 1), ("9S", 9), ("JC", 10), ("QC", 10), ("QS", 13), ("X2", 0), ("AD", -1), ("KH", -10)],
)
def test_black_cards_are_positive_red_negative_and_jokers_nothing(card, value):
    trays = board(r1="AS 2S 3S 4S", c1=f"{card} 2H 2D X1")
    env = staged("5H", trays, only_first_cell(1))
    assert env.view()["cells"][0][0] == value - 2 * 2 - 3 * 2


@pytest.mark.parametrize(("column", "score"), [("QS 4D 7C 6H", 208), ("6S 7D 10C QH", 232)])
def test_the_rulebooks_dot_products_go_to_whoever_completes_the_cell(column, score):
    env = staged("7H", board(r1="7S KD 5C .", c1=column))
    assert env.view()["cells"] == only_first_cell(None)
    take(env, "7H", "r1H")
    assert env.view()["cells"] == only_first_cell(score)
    assert env.view()["owners"] == only_first_cell(0)


def test_the_rulebooks_finished_game():
    yellow, purple, blue = 0, 1, 2
    owners = [[purple, blue, blue], [yellow] * 3, [blue] * 3]
    env = ending(["AH", "", "", ""], {**RULEBOOK_BOARD, "c3H": "2H"}, owners)
    take(env, "AH", "c3H")
    view = env.view()
    assert view["cells"] == [[-68, -126, -160], [-32, -5, 121], [-66, 6, 51]]
    assert view["totals"] == [84, -68, -295, None]
    assert (view["winners"], view["out"]) == ([yellow], [3])


def test_one_move_can_claim_three_cells():
    env = staged("2H", board(r1="KD JD 8D .", c1="4D 2D 6C 8H", c2="7S 5D 2S 9H", c3="8S AD JC AH"))
    take(env, "2H", "r1H")
    assert env.view()["owners"] == [[0, 0, 0], [None] * 3, [None] * 3]


def test_covering_rescores_a_cell_but_never_changes_its_owner():
    env = staged("X1", board(r1="7S KD 5C 7H", c1="QS 4D 7C 6H"), only_first_cell(2))
    take(env, "X1", "c1S")
    assert env.view()["owners"] == only_first_cell(2)
    assert env.view()["totals"] == [0, 0, 208 - 7 * 13, 0]


def test_the_ninth_cell_knocks_out_those_without_one_and_play_skips_them():
    env = ending(["AH 3S", "4S", "KS", "QS"], ONE_TRAY_LEFT, [[2, 2, None]] * 3)
    take(env, "AH", "c3H")
    assert env.view()["out"] == [1, 3]
    assert env.view()["hands"] == [["3S"], [], ["KS"], []]
    assert list(env.rewards.values()) == pytest.approx([0, -1 / 3, 0, -1 / 3])
    assert env.agent_selection == "player_2"
    take(env, "KS", "r1S")
    assert env.agent_selection == "player_0"


def test_a_knocked_out_hand_is_discarded_unseen():
    env = ending(["AH 3S", "4S", "KS", "QS"], ONE_TRAY_LEFT, [[2, 2, None]] * 3)
    take(env, "AH", "c3H")
    assert "QS" not in json.dumps(env.view("player_0"))
    redrawn = {env.resample_hidden("player_0", seed).view()["hands"][2][0] for seed in range(20)}
    assert redrawn == {"4S", "KS", "QS"}


def test_a_sole_survivor_plays_on_and_wins_with_a_negative_total():
    env = ending(["AH X2", "4S", "KS", "QS"], ONE_TRAY_LEFT, [[0, 0, None]] * 3)
    take(env, "AH", "c3H")
    assert env.agent_selection == "player_0"
    take(env, "X2", "r2D")
    assert env.view()["totals"] == [-279, None, None, None]
    assert env.rewards["player_0"] == 1


def test_a_tie_shares_the_win():
    black = board(r1="2S 3S 4S 5S", c1="6S 7S 8S 9S", c2="6C 7C 8C 9C", c3="10S JS KS QS")
    red = board(r2="AH 2H 3H 4H", r3="AD 2D 3D 4D")
    env = ending(["X2", "", "", ""], black | red, [[0, 1, 2], [2, 2, 2], [3, 3, 3]])
    take(env, "X2", "r1C")
    assert env.view()["totals"][:2] == [78, 78]
    assert list(env.rewards.values()) == pytest.approx([1 / 3, 1 / 3, -1 / 3, -1 / 3])


def test_the_score_reward_is_the_lead_over_the_survivors_mean_plus_knockout_costs():
    env = ending(["AH X2", "", "", "QS"], ONE_TRAY_LEFT, [[1, 2, None]] * 3, reward="score")
    take(env, "AH", "c3H")
    assert env.rewards["player_3"] == -3
    take(env, "X2", "r2D")
    totals = np.array([12, -166, -125])
    assert list(env.rewards.values()) == pytest.approx([*((totals - totals.mean()) / 100 + 1), 0])


def test_resampling_keeps_the_two_of_clubs_with_the_starter_and_is_otherwise_uniform():
    env = dealt("matrio", position={"hands": [DECK[seat::4] for seat in range(4)]})
    holders = Counter()
    for seed in range(150):
        hands = env.resample_hidden("player_0", seed).view()["hands"]
        assert "2C" in hands[2]
        holders.update(seat for seat in range(4) for card in hands[seat] if card in DECK[1::4])
    assert [holders[seat] / 150 / 13 for seat in range(4)] == pytest.approx(
        [0, 13 / 38, 12 / 38, 13 / 38], abs=0.03
    )


def test_card_names_forgive_case_spaces_symbols_and_t_for_ten():
    env = matrio_env.make("matrio")
    for typed, name in {"q ♠": "QS", "th": "10H", "10♣️": "10C", " R2 ♦ ": "r2D"}.items():
        assert env.action_name(env.parse_action(typed)) == name


def restaged(view, env):
    """`env`, put into the position that `view` shows."""
    env.reset(options=view)
    return env


def test_any_view_can_be_staged_again():
    spare = matrio_env.make("matrio")
    for env in positions(dealt("matrio", 1), 40, "heuristic"):
        if env.view()["status"] == "running":
            assert np.array_equal(restaged(env.view(), spare).state(), env.state())
            assert spare.legal_actions() == env.legal_actions()


def test_observations_are_relative_to_the_observers_seat():
    hands = [DECK[seat::4] for seat in range(4)]
    env, turned = (
        dealt("matrio", position={"hands": deal}, encoder="history")
        for deal in (hands, hands[-1:] + hands[:-1])
    )
    for action in playing(env):
        for seat in range(4):
            ours, theirs = env.observe(f"player_{seat}"), turned.observe(f"player_{(seat + 1) % 4}")
            assert np.array_equal(ours["observation"], theirs["observation"])
        turned.step(action)


@pytest.mark.skipif(not REFEREED_GAMES.exists(), reason="the refereed games are not at hand")
def test_games_refereed_by_the_designers_app_replay_identically():
    with gzip.open(REFEREED_GAMES, "rt") as lines:
        games = list(map(json.loads, lines))
    assert len(games) == 126
    env = matrio_env.make("matrio")
    number = functools.cache(env.parse_action)
    for game in games:
        env.reset(options={"hands": game["hands"]})
        for move in game["moves"]:
            assert env.agent_selection == f"player_{move['player']}"
            assert legal_names(env) == set(move["legal"])
            # Undoing a pick by hand is far quicker than a clone for each card.
            before = env._states.copy()
            for card, trays in move["legal"].items():
                env.step(number(card))
                assert env.legal_actions() == sorted(map(number, trays.split()))
                env._states[:] = before
            take(env, *move["move"].split())
            view = env.view()
            assert all(view[key] == move[key] for key in ("owners", "cells", "out"))
        assert all(env.terminations.values())
        assert view["totals"] == game["totals"]
        best = max(total for total in game["totals"] if total is not None)
        assert view["winners"] == [seat for seat in range(4) if game["totals"][seat] == best]


def value_of(card):
    rank, suit = card[:-1], card[-1]
    size = 13 if card == "QS" else {"X": 0, "A": 1, "J": 10, "Q": 10, "K": 10}.get(rank, rank)
    return -int(size) if suit in "DH" else int(size)


def totals_after(view, card, tray):
    """Every seat's total after a move, straight from the rules."""
    tops, totals = {**view["trays"], tray: card}, [0] * 4
    for row, column in np.ndindex(3, 3):
        pairs = [(tops[f"r{row + 1}{suit}"], tops[f"c{column + 1}{suit}"]) for suit in "SDCH"]
        if all(left and top for left, top in pairs):
            owner = view["owners"][row][column]
            score = sum(value_of(left) * value_of(top) for left, top in pairs)
            totals[view["to_move"] if owner is None else owner] += score
    return totals


def best_moves(view):
    """The moves that leave the mover the largest lead over the best opponent."""
    filled = [tray for tray in TRAYS if view["trays"][tray]]
    leads = {}
    for card in view["hands"][view["to_move"]]:
        empty = [tray for tray in TRAYS if tray[-1] == card[-1] and tray not in filled]
        for tray in TRAYS if card[0] == "X" else empty or filled:
            totals = totals_after(view, card, tray)
            leads[card, tray] = totals.pop(view["to_move"]) - max(totals)
    best = max(leads.values())
    return {move for move, lead in leads.items() if lead == best}


def whole_move(env, policy):
    names = []
    for _ in range(2):
        names.append(env.action_name(policy.act(env)))
        take(env, names[-1])
    return tuple(names)


@pytest.mark.parametrize("seed", range(3))
def test_the_heuristic_makes_the_move_with_the_largest_lead(seed):
    env, policy = dealt("matrio", seed), load_policy("heuristic", "matrio", seed)
    while (view := env.view())["status"] == "running":
        assert whole_move(env, policy) in best_moves(view)


def test_the_heuristic_breaks_ties_uniformly_over_whole_moves():
    env = staged("QS 2H", board(r1="7S . . .", r2="2S . . .", r3="3S . . .", c1="4S . . ."))
    view, policy = env.view(), load_policy("heuristic", "matrio", 0)
    moves = Counter(whole_move(restaged(view, env), policy) for _ in range(800))
    assert set(moves) == best_moves(view)
    assert list(moves.values()) == pytest.approx([100] * 8, abs=35)


def test_the_heuristic_beats_three_random_players():
    assert evaluate("matrio", "heuristic", "random", games=2000).win_rate > 0.96


@pytest.mark.parametrize("seed", range(2))
def test_gains_and_claims_foretell_what_each_tray_would_bring(seed):
    env, spare, claims_seen = dealt("matrio", seed, encoder="dict"), matrio_env.make("matrio"), 0
    for _ in playing(env, seed=seed):
        before, blocks = env.view(), env.last()[0]["observation"]
        gains, claims = np.zeros((4, 24)), np.zeros((3, 24))
        for tray in legal_names(env) if before["picked"] else ():
            take(restaged(before, spare), tray)
            after, place, line = spare.view(), TRAYS.index(tray), int(tray[1]) - 1
            pairs = zip(after["totals"], before["totals"], strict=True)
            rises = [(new or 0) - (old or 0) for new, old in pairs]
            gains[:, place] = np.roll(rises, -before["to_move"]) / 100
            claimed = np.array(after["owners"]) != np.array(before["owners"])
            claims[:, place] = claimed[line] if tray[0] == "r" else claimed[:, line]
        assert np.allclose(blocks["gains"], gains, atol=1e-5)
        assert np.array_equal(blocks["claims"], claims)
        claims_seen += claims.sum()
    assert claims_seen >= 9
