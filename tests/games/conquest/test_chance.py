"""Dice and shuffles against their exact probabilities."""

from collections import Counter
from fractions import Fraction
from itertools import permutations, product
from math import comb, prod, sqrt

import pytest

import matrio_env
from matrio_env.games import find_game
from tests.games.conquest.table import (
    ARCHITECT,
    CARDS,
    MEROVINGIAN,
    SEATS,
    SMITH,
    SQUARES,
    ZION,
    position,
    staged,
)
from tests.support import take

SIX = Fraction(1, 6)


def assert_follows(outcomes, chances):
    """A chi-squared test at four standard deviations, by Wilson and Hilferty's approximation."""
    counts = Counter(outcomes)
    assert counts.keys() <= chances.keys()
    expected = {outcome: float(chance) * counts.total() for outcome, chance in chances.items()}
    assert min(expected.values()) >= 5
    misfit = sum((counts[outcome] - mean) ** 2 / mean for outcome, mean in expected.items())
    spread = 2 / (9 * (len(chances) - 1))
    assert misfit / (len(chances) - 1) < (1 - spread + 4 * sqrt(spread)) ** 3


def uniform(outcomes):
    outcomes = list(outcomes)
    return dict.fromkeys(outcomes, Fraction(1, len(outcomes)))


def binomial(dice, chance):
    return {n: comb(dice, n) * chance**n * (1 - chance) ** (dice - n) for n in range(dice + 1)}


def win_chances(sizes):
    """By seat, from each seat's agents. A tie among all is thrown again, so it divides out."""
    if len(sizes) == 1:
        return dict.fromkeys(sizes, 1)
    wins = Counter()
    for throw in product(*(binomial(2 * size, SIX).items() for size in sizes.values())):
        sixes = dict(zip(sizes, (number for number, _ in throw), strict=True))
        top = {seat: sizes[seat] for seat in sizes if sixes[seat] == max(sixes.values())}
        if top != sizes:
            for seat, chance in win_chances(top).items():
                wins[seat] += chance * prod(each for _, each in throw)
    return {seat: chance / wins.total() for seat, chance in wins.items()}


def views(count, start=None, *picks, **options):
    env = matrio_env.make("conquest", **options)
    for seed in range(count):
        env.reset(seed=seed, options=start)
        take(env, *picks)
        yield env.view()


@pytest.fixture(scope="module")
def deals():
    return list(views(1500, factions="random"))


def test_the_roll_off_is_uniform(deals):
    assert_follows((view["starter"] for view in deals), uniform(SEATS))


def test_random_factions_are_uniform(deals):
    orders = permutations(["architect", "smith", "merovingian", "zion"])
    assert_follows((tuple(view["factions"]) for view in deals), uniform(orders))


def test_the_deal_puts_every_card_in_every_place_equally_often(deals):
    orders = ([card for (card,) in v["hands"]] + v["discards"] + v["deck"] for v in deals)
    places = (place for order in orders for place in enumerate(order))
    assert_follows(places, uniform(product(range(52), CARDS)))


def test_a_reshuffle_gives_every_order_equally_often():
    start = position(ARCHITECT, "mission", discards="2S 3S 4S 5S", rest_to=SMITH)
    orders = ((*view["discards"], *view["hands"][ARCHITECT]) for view in views(600, start, "draw"))
    assert_follows(orders, uniform(permutations(["2S", "3S", "4S", "5S"])))


def test_transport_and_manipulation_rolls_are_fair_and_independent():
    sample = list(views(600, position(MEROVINGIAN, "transport")))
    pairs = Counter(tuple(sorted(pair)) for pair in product(range(1, 7), repeat=2))
    for kind in ("rolls", "manipulations"):
        chances = {pair: Fraction(ways, 36) for pair, ways in pairs.items()}
        assert_follows((tuple(view[kind]) for view in sample), chances)


def test_a_kings_roll_is_fair():
    start = position(SMITH, "transport", hands={SMITH: "KS"}, rolls=[])
    assert_follows((view["rolls"][0] for view in views(400, start, "KS")), uniform(range(1, 7)))


def test_a_side_rolls_two_dice_per_agent_and_counts_sixes():
    start = position(SMITH, "combat", {ARCHITECT: "d4", SMITH: "d4:3"}, {SMITH: "2S"})
    sample = [view["fight"]["sixes"] for view in views(600, start)]
    assert_follows((sixes[ARCHITECT] for sixes in sample), binomial(2, SIX))
    few = {number: chance for number, chance in binomial(6, SIX).items() if number < 3}
    assert_follows((min(sixes[SMITH], 3) for sixes in sample), few | {3: 1 - sum(few.values())})


@pytest.mark.parametrize("sizes", [(1, 1), (2, 1), (2, 3), (4, 1), (1, 2, 3)], ids=str)
def test_fights_are_won_at_their_exact_odds(sizes):
    fields = SQUARES[8:24]
    agents = {seat: " ".join(f"{at}:{size}" for at in fields) for seat, size in enumerate(sizes)}
    start = position(ZION, "transport", agents, {ZION: "2S"}, rolls=[])
    winners = (
        seat
        for view in views(200, start, "pass")
        for seat in SEATS
        for square in view["agents"][seat]
        if square in fields
    )
    assert_follows(winners, win_chances(dict(enumerate(sizes))))


@pytest.mark.parametrize(("own", "rival"), [(1, 1), (2, 1), (2, 5)])
def test_the_observed_odds_are_the_exact_ones(own, rival):
    env = staged(SMITH, "transport", {SMITH: f"d4:{own}", ZION: f"d6:{rival} d7"}, rolls=[2])
    blocks = find_game("conquest").observation.split(env.observe("player_1")["observation"])
    odds = {square: odds for square, odds in zip(SQUARES, blocks["odds"], strict=True) if odds}
    assert odds == {"d6": pytest.approx(float(win_chances({0: own, 1: rival})[0]))}


def test_each_agent_escapes_one_time_in_three():
    agents = {SMITH: "d4", ZION: "d4:3 h1"}
    start = position(SMITH, "combat", agents, {SMITH: "2S"}, sixes=[None, 1, None, 0])
    survivors = (
        view["fight"]["escaping"] if view["fight"] else 0 for view in views(600, start, "pass")
    )
    assert_follows(survivors, binomial(3, Fraction(1, 3)))


def test_resampling_gives_every_order_of_the_unknown_cards_equally_often():
    hands = {SMITH: "2S", ZION: "3S"}
    env = staged(SMITH, "recruit", hands=hands, deck="4S 5S", rest_to=ARCHITECT)
    worlds = (env.resample_hidden("player_0", seed).view() for seed in range(240))
    orders = ((*view["hands"][SMITH], *view["hands"][ZION], *view["deck"]) for view in worlds)
    assert_follows(orders, uniform(permutations(["2S", "3S", "4S", "5S"])))
