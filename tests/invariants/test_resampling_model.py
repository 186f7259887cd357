"""Resampling against plain models of what each seat has seen, written from the rulebooks.

The models follow where the cards really go, and never read the engine's own record of who knows.
"""

from collections import Counter, defaultdict
from itertools import islice, permutations

import numpy as np
import pytest

from matrio_env import GameBatch
from tests.support import dealt, playing

WORLDS = 400
SET_SIZES = {"peek": 1, "pair": 2, "trio": 3}
every_player = pytest.mark.parametrize("style", ["random", "heuristic", "pretrained"])
mostly_slow_players = pytest.mark.parametrize(
    "style",
    ["heuristic", *(pytest.param(s, marks=pytest.mark.slow) for s in ("random", "pretrained"))],
)


def followed(env, model, style, seed=0):
    """Play, and tell `model` of every pick. Yields the picks so far and the referee's view."""
    before = name = None
    for picks, action in enumerate(playing(env, style, seed)):
        after = env.view()
        model.follow(before, name, after)
        yield picks, after
        if action is None:
            return
        before, name = after, env.action_name(action)


def worlds(env, seat, count, seed=0):
    """The referee's views of games resampled for `seat`."""
    batch = GameBatch.from_envs([env]).resample_hidden(seed, seat, rows=[0] * count)
    return [batch.view(row) for row in range(count)]


def assert_even(counts, chances, draws):
    """Each outcome came up about as often as its chance says, one by one and taken together."""
    assert set(counts) <= set(chances)
    uncertain = [outcome for outcome, chance in chances.items() if chance < 1]
    seen, chance = (np.array([each[key] for key in uncertain]) for each in (counts, chances))
    errors = (seen - draws * chance) ** 2 / (draws * chance * (1 - chance))
    assert errors.max(initial=0) < 40
    assert errors.sum() <= len(errors) + 8 * np.sqrt(2 * len(errors))


def places(view):
    """Where each card is that is not face up for good."""
    hands = [*view["hands"], view.get("offered", []), *view.get("discarded", [])]
    found = {card: ("hand", holder) for holder, hand in enumerate(hands) for card in hand}
    for stack in ("deck", "discards"):
        found |= {card: (stack, depth) for depth, card in enumerate(view.get(stack, []))}
    return found


class Matrio:
    """A seat sees its hand and the cards played, and that the holder of 2C starts."""

    def follow(self, before, action, after):
        self.view = after

    def pools(self, seat):
        """Groups of cards that could change places among themselves, for all that `seat` saw."""
        seen = {*self.view["hands"][seat], *self.view["discarded"][seat], "2C"}
        return [set(places(self.view)) - seen]


class Conquest:
    """A seat sees some cards go where they go. Of the rest, it knows their last shuffle."""

    def __init__(self):
        self.seen, self.shuffle_of, self.reshuffles = [set() for _ in range(4)], Counter(), 0

    def follow(self, before, action, after):
        self.view = after
        if action:
            self._follow_pick(before, action, after)
        for seat, seen in enumerate(self.seen):
            seen.update(after["discards"], after["hands"][seat])
        self.seen[after["active"]].update(after["offered"])

    def _follow_pick(self, before, action, after):
        mover, pile, chosen = before["to_move"], before["discards"], before["set"]
        if before["stage"] == "insight":
            self.seen[mover].update(before["hands"][(mover + int(action[-1])) % 4])
        elif before["stage"] == "source" and action in before["hands"][mover]:
            for seen in self.seen:
                seen.add(action)
        elif before["stage"] == "keep":
            pile = [*pile, *(card for card in before["offered"] if card != action)]
        elif action == "take":
            pile = pile[1:]
        elif chosen and len(chosen["cards"]) + 1 == SET_SIZES[chosen["kind"]]:
            pile = [*pile, *chosen["cards"], action]
            if chosen["kind"] == "peek":
                self.seen[mover].update(after["deck"][:7])
        if not set(pile) <= set(after["discards"]):
            self.reshuffles += 1
            for card in pile:
                self.shuffle_of[card] = self.reshuffles
            for seen in self.seen:
                seen.difference_update(pile)

    def pools(self, seat):
        pools = defaultdict(set)
        for card in set(places(self.view)) - self.seen[seat]:
            pools[self.shuffle_of[card]].add(card)
        return list(pools.values())


CARD_GAMES = {"matrio": (Matrio, 3), "conquest": (Conquest, 19)}
every_card_game = pytest.mark.parametrize("game", CARD_GAMES)


def is_possible(world, real, pools):
    """Whether `world` is `real` with the cards of each pool permuted."""
    pool_of = {card: index for index, pool in enumerate(pools) for card in pool}
    told = [
        Counter((pool_of.get(card, card), place) for card, place in places(view).items())
        for view in (world, real)
    ]
    return told[0] == told[1]


def check_card_soundness(game, style, seed, length):
    env, (model, stride) = dealt(game, seed), CARD_GAMES[game]
    model = model()
    for picks, real in islice(followed(env, model, style, seed), length):
        if picks % stride == 0 or (real.get("stage") == "keep" and picks % 3 == 0):
            for seat in range(4):
                (world,) = worlds(env, seat, 1, picks)
                assert is_possible(world, real, model.pools(seat)), (picks, seat)
                assert not world.get("picked") or world["picked"] in world["hands"][real["to_move"]]
    return model


@every_player
@every_card_game
def test_resampled_cards_agree_with_all_that_the_seat_has_seen(game, style):
    check_card_soundness(game, style, 3, 1200)


@pytest.mark.slow
@every_player
@every_card_game
@pytest.mark.parametrize("seed", range(4, 7))
def test_resampled_cards_agree_with_what_was_seen_in_many_long_games(game, style, seed):
    check_card_soundness(game, style, seed, 4000)


@mostly_slow_players
@pytest.mark.parametrize(
    ("game", "pauses"), [("matrio", (0, 33, 70)), ("conquest", (60, 201, 402, 1091))]
)
def test_the_cards_that_a_seat_has_not_seen_are_spread_evenly(game, pauses, style):
    env, model = dealt(game, 3), CARD_GAMES[game][0]()
    for picks, real in islice(followed(env, model, style), pauses[-1] + 1):
        if picks in pauses:
            seat, where = pauses.index(picks), places(real)
            found = Counter(
                pair for world in worlds(env, seat, WORLDS) for pair in places(world).items()
            )
            chances = {
                (card, place): size / len(pool)
                for pool in model.pools(seat)
                for place, size in Counter(where[card] for card in pool).items()
                for card in pool
            }
            hidden = {card for card, _ in chances}
            assert_even(
                Counter({key: found[key] for key in found if key[0] in hidden}), chances, WORLDS
            )


def test_a_card_picked_in_secret_could_be_any_that_the_mover_might_hold():
    env = dealt("matrio")
    for _ in range(3):
        env.step(env.legal_actions()[0])
    model, seat = Matrio(), env.view()["starter"]
    model.follow(None, None, env.view())
    (pool,) = model.pools(seat)
    picked = Counter(world["picked"] for world in worlds(env, seat, WORLDS))
    assert_even(picked, dict.fromkeys(pool, 1 / len(pool)), WORLDS)


def test_conquest_keeps_apart_the_cards_held_over_from_different_reshuffles():
    env, model, most_pools = dealt("conquest", 3), Conquest(), 0
    for picks, real in islice(followed(env, model, "pretrained"), 1091):
        for seat in range(4) if picks % 218 == 0 else ():
            pools = model.pools(seat)
            assert all(is_possible(world, real, pools) for world in worlds(env, seat, 8))
            most_pools = max(most_pools, len(pools))
    assert most_pools >= 3


class LetterGrid:
    """A seat sees the cards placed and staked, so it knows the least that the other must own."""

    def __init__(self):
        self.owned, self.placed = [Counter(), Counter()], [Counter(), Counter()]

    def follow(self, before, action, after):
        if not action or before["phase"] != "square":
            return
        mover = before["to_move"]
        self.placed[mover][before["picked"]] += 1
        self.owned[mover] |= self.placed[mover]
        if sum(placed.total() for placed in self.placed) == 9:
            result = after["result"] or after["earlier_rounds"][-1]["result"]
            self.owned[result["winner"]] += Counter([result["stake"]])
            self.owned[1 - result["winner"]] -= Counter([result["stake"]])
            self.placed = [Counter(), Counter()]


LETTERS = ["A", "B", "C", "AB", "AC", "BC", "ABC"]
KINDS = [f"{number}{letters}" for number in range(1, 10) for letters in LETTERS]
LABELS = ["".join(order) for order in permutations("ABC")]


@every_player
def test_a_resampled_opponent_owns_every_card_that_they_were_seen_to(style):
    env, model = dealt("letter_grid", 3, rounds=4, inventory_size=9), LetterGrid()
    for picks, real in followed(env, model, style):
        for seat, other in permutations(range(2)):
            (world,) = worlds(env, seat, 1, picks)
            owned, deck, hand = (
                Counter(world[k][other]) for k in ("inventories", "decks", "hands")
            )
            assert owned >= model.owned[other]
            assert owned.total() == len(real["inventories"][other])
            assert deck.total() == len(real["decks"][other])
            assert world["earlier_rounds"] == real["earlier_rounds"]
            assert world["board"] == real["board"]
            for key in ("inventories", "decks", "hands", "labels"):
                assert world[key][seat] == real[key][seat]
            if real["result"]:
                assert world["labels"] == real["labels"]
            else:
                assert hand + model.placed[other] == deck <= owned
            assert not world["picked"] or world["picked"] in world["hands"][real["to_move"]]


@mostly_slow_players
def test_the_rest_of_an_opponents_cards_and_their_labels_are_spread_evenly(style):
    env, model = dealt("letter_grid", 3, rounds=3), LetterGrid()
    for picks, real in followed(env, model, style):
        if picks not in (14, 51, 88):
            continue
        seat, other = picks % 2, 1 - picks % 2
        known, found = model.owned[other], worlds(env, seat, WORLDS)
        labels = Counter(world["labels"][other] for world in found)
        assert_even(labels, dict.fromkeys(LABELS, 1 / 6), WORLDS)
        rest = sum((Counter(world["inventories"][other]) - known for world in found), Counter())
        assert_even(rest, dict.fromkeys(KINDS, 1 / len(KINDS)), rest.total())
        # A card that is known to be owned is as likely to be in the hand as any other.
        unplaced = known - model.placed[other]
        share = len(real["hands"][other]) / (
            len(real["inventories"][other]) - model.placed[other].total()
        )
        in_hand = [sum(card in unplaced for card in world["hands"][other]) for world in found]
        owned = [sum(card in unplaced for card in world["reserves"][other]) for world in found]
        assert sum(in_hand) == pytest.approx(share * (sum(in_hand) + sum(owned)), rel=0.15)
