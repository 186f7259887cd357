"""What each player knows of the cards, and that resampling keeps just that."""

import numpy as np
import pytest

from matrio_env.games import find_game
from tests.games.conquest.table import (
    ARCHITECT,
    CARDS,
    MEROVINGIAN,
    SEATS,
    SMITH,
    ZION,
    asked,
    hand,
    play_until,
    seen_by,
    staged,
)
from tests.support import audit, dealt, frozen, legal_names, playing, take


def observed(env, seat):
    return find_game("conquest").observation.split(env.observe(f"player_{seat}")["observation"])


def named(block):
    return {CARDS[card] for card in np.flatnonzero(block)}


def worlds(env, seat, count=8):
    """Resampled games, each checked to look the same to `seat`."""
    for seed in range(count):
        world = env.resample_hidden(f"player_{seat}", seed)
        audit(world)
        assert seen_by(world, seat) == seen_by(env, seat)
        yield world


def knowers(env, card, holder):
    """Who knows that `holder` has `card`. View, observation and resampling must agree on it."""
    seats = set()
    for seat in set(SEATS) - {holder}:
        knows = card in seen_by(env, seat)["known"][holder]
        assert knows == (card in named(observed(env, seat)["known"][(holder - seat) % 4 - 1]))
        assert knows == all(card in hand(world, holder) for world in worlds(env, seat))
        seats |= {seat} if knows else set()
    return seats


def test_hands_are_hidden_and_their_sizes_and_the_pile_are_public():
    env = staged(SMITH, "recruit", hands={SMITH: "2S 3S", ZION: "4S"}, discards="9H 8H")
    view = seen_by(env, ZION)
    assert view["hands"] == [None, None, None, ["4S"]]
    assert (view["hand_sizes"], view["discards"]) == ([0, 2, 0, 1], ["9H", "8H"])
    assert set(view["deck"]) == {None}


@pytest.mark.parametrize(("action", "seats"), [("draw", set()), ("take", {1, 2, 3})])
def test_everyone_knows_a_card_taken_and_nobody_a_card_drawn(action, seats):
    env = staged(ARCHITECT, "mission", deck="2S", discards="9H")
    take(env, action)
    (card,) = hand(env, ARCHITECT)
    assert knowers(env, card, ARCHITECT) == seats


def test_everyone_knows_where_a_king_lies_in_the_deck():
    env = staged(SMITH, "transport", hands={SMITH: "KS KD"}, rolls=[])
    take(env, "KD", "KS")
    assert seen_by(env, ZION)["deck"] == [None] * 50 + ["KD", "KS"]
    assert observed(env, ZION)["deck"][CARDS.index("KD")] == pytest.approx(1 / 51)
    assert {tuple(world.view()["deck"][-2:]) for world in worlds(env, ZION)} == {("KD", "KS")}


def test_knowledge_of_a_king_follows_it_from_the_deck_to_a_hand():
    hands = {SMITH: "KS", ZION: "2S 3S 4S 5S"}
    env = staged(SMITH, "transport", hands=hands, rolls=[], rest_to=ARCHITECT)
    take(env, "KS")
    play_until(env, SMITH, "mission")
    take(env, "draw")
    assert knowers(env, "KS", SMITH) == {ARCHITECT, MEROVINGIAN, ZION}


def after_insight():
    """The Merovingian has seen Zion's 2S and 3S, and Zion is about to draw."""
    env = staged(MEROVINGIAN, "mission", hands={ZION: "2S 3S"}, deck="9H 7D 8D")
    take(env, "draw", "target +1")
    play_until(env, ZION, "mission")
    return env


def test_insight_shows_the_cards_held_then_and_no_later_ones():
    env = after_insight()
    take(env, "draw", "7D")
    assert knowers(env, "2S", ZION) == {MEROVINGIAN}
    assert knowers(env, "7D", ZION) == set()


def test_a_resampled_merovingian_knows_as_many_cards_as_he_is_seen_to():
    env = after_insight()
    take(env, "draw", "7D")
    assert {len(seen_by(w, MEROVINGIAN)["known"][ZION]) for w in worlds(env, SMITH)} == {2}
    take(env, "peek", "7D")
    # The card shown might have been one of the two, for all that Smith can tell.
    assert {len(seen_by(w, MEROVINGIAN)["known"][ZION]) for w in worlds(env, SMITH)} == {1}


def test_a_player_knows_which_of_their_own_cards_were_seen():
    env = after_insight()
    take(env, "draw", "7D")
    for world in worlds(env, ZION):
        assert seen_by(world, MEROVINGIAN)["known"][ZION] == ["2S", "3S"]


def after_prophecy():
    env = staged(ZION, "mission", hands={ZION: "9H"}, deck="2S 3S 4S 5S 6S 7S 8S 9S")
    take(env, "peek", "9H", "take")
    return env


def test_only_zion_knows_the_cards_of_a_prophecy():
    env = after_prophecy()
    assert named(observed(env, ZION)["deck"]) == {f"{rank}S" for rank in range(2, 9)}
    assert named(observed(env, SMITH)["deck"]) == set()
    decks = [world.view()["deck"] for world in worlds(env, ZION)]
    assert all(deck[:7] == env.view()["deck"][:7] for deck in decks)
    assert len({deck[7] for deck in decks}) > 1
    assert len({world.view()["deck"][0] for world in worlds(env, SMITH)}) > 1


def test_a_resampled_zion_knows_the_top_of_the_resampled_deck():
    for world in worlds(after_prophecy(), SMITH):
        assert seen_by(world, ZION)["deck"] == world.view()["deck"][:7] + [None] * 44


def test_a_prophecy_follows_the_card_from_the_deck_to_a_hand():
    env = after_prophecy()
    play_until(env, ARCHITECT, "mission")
    take(env, "draw")
    assert knowers(env, "2S", ARCHITECT) == {ZION}
    assert seen_by(env, SMITH)["peeked"] == 6


def test_zions_two_cards_are_hidden_until_one_is_discarded():
    env = staged(ZION, "mission", deck="2S 3S")
    take(env, "draw")
    assert (seen_by(env, ZION)["offered"], seen_by(env, SMITH)["offered"]) == (["2S", "3S"], [])
    assert all(legal_names(world) == {"2S", "3S"} for world in worlds(env, ZION))
    offers = {frozenset(legal_names(world)) for world in worlds(env, SMITH)}
    assert len(offers) > 1
    assert {len(offer) for offer in offers} == {2}


HELD = {SMITH: "2S 3S", MEROVINGIAN: "4S", ZION: "5S 6S"}
HELD_OVER = {"2S", "3S", "4S", "5S", "6S"}


def after_reshuffle():
    """The Architect has drawn from a deck made of all the other 47 cards."""
    pile = " ".join(card for card in CARDS if card not in HELD_OVER)
    env = staged(ARCHITECT, "mission", hands=HELD, discards=pile)
    take(env, "draw")
    return env


def test_a_shuffle_ends_knowledge_of_the_pile():
    env = after_reshuffle()
    (card,) = hand(env, ARCHITECT)
    assert set(seen_by(env, SMITH)["deck"]) == {None}
    assert knowers(env, card, ARCHITECT) == set()


def test_a_shuffle_ends_spied_knowledge_of_its_cards_but_not_of_cards_in_hands():
    hands = {ZION: "2S 3S"}
    pile = " ".join(card for card in CARDS if card not in ("2S", "3S", "9H", "9D"))
    env = staged(MEROVINGIAN, "mission", hands=hands, deck="9H 9D", discards=pile, seed=1)
    take(env, "draw", "target +1")
    play_until(env, ZION, "mission")
    take(env, "peek", "3S", "draw")
    assert "3S" in env.view()["deck"]
    assert set(seen_by(env, MEROVINGIAN)["deck"]) == set(seen_by(env, ZION)["deck"]) == {None}
    assert seen_by(env, MEROVINGIAN)["known"][ZION] == ["2S"]


def test_cards_held_at_a_reshuffle_stay_in_those_hands_when_resampled():
    env = after_reshuffle()
    assert named(observed(env, ARCHITECT)["held_over"]) == HELD_OVER
    assert seen_by(env, ARCHITECT)["held_over_sizes"] == [0, 2, 1, 2]
    resampled = list(worlds(env, ARCHITECT))
    for world in resampled:
        assert set().union(*(hand(world, seat) for seat in HELD)) == HELD_OVER
    assert len({frozenset(hand(world, SMITH)) for world in resampled}) > 1


def test_a_card_that_is_shown_is_no_longer_held_over():
    env = after_reshuffle()
    play_until(env, SMITH, "replicate")
    take(env, "2S")
    assert set(seen_by(env, ZION)["held_over"]) == HELD_OVER - {"2S"}


def test_a_set_is_hidden_until_whole_and_resampling_for_another_seat_unpicks_it():
    env = staged(SMITH, "mission", hands={SMITH: "7S 7D 7C"})
    before = frozen([seen_by(env, ZION), env.observe("player_3")])
    take(env, "trio", "7D", "7S")
    assert frozen([seen_by(env, ZION), env.observe("player_3")]) == before
    assert named(observed(env, SMITH)["in_play"]) == {"7D", "7S"}
    assert all(legal_names(world) == {"7C"} for world in worlds(env, SMITH))
    assert all("draw" in legal_names(world) for world in worlds(env, ZION))


@pytest.mark.parametrize(
    ("phase", "keys", "picks", "able", "unable"),
    [
        ("transport", {"rolls": [1]}, ["from a8", "to a7", "move 1"], "KS", "2S"),
        ("combat", {"agents": {SMITH: "a1"}}, [], "QS", "2S"),
        ("mission", {"discards": "7H"}, ["take"], "7S", "2S"),
        ("mission", {"discards": "7H"}, ["take"], "3H 4H 5H 6H", "2S 4D 6C 8H"),
    ],
    ids=["king", "queen", "pair", "revolution"],
)
def test_being_asked_does_not_depend_on_the_cards_held(phase, keys, picks, able, unable):
    envs = [staged(SMITH, phase, hands={SMITH: cards}, **keys) for cards in (able, unable)]
    for env in envs:
        take(env, *picks)
    assert legal_names(envs[0]) > legal_names(envs[1]) == {"pass"}
    assert asked(envs[0]) == asked(envs[1])
    assert seen_by(envs[0], ZION) == seen_by(envs[1], ZION)


def test_a_resampled_game_keeps_no_trace_of_the_hidden_cards():
    states = []
    for seed, (held, drawn) in enumerate([("2S", "3S"), ("QH", "KD")]):
        env = staged(ARCHITECT, "mission", hands={SMITH: held}, deck=drawn, seed=seed)
        take(env, "draw", "target +3")
        states.append(env.resample_hidden("player_3", 5)._states)
    assert np.array_equal(*states)


def with_cards_held(seed):
    """Positions of a random game, each with the cards held since each reshuffle."""
    env = dealt("conquest", seed, max_cycles=60)
    before, since = env.view(), []
    for pick, _ in enumerate(playing(env, "random", seed)):
        now = env.view()
        since = [cards & set(now["held_over"]) & _kept(before, now) for cards in since]
        if set(now["held_over"]) - set(before["held_over"]):
            since.append(set(now["held_over"]))
        before = now
        if pick % 40 == 0 and now["status"] == "running":
            yield env, since


def _kept(before, now):
    pairs = zip(before["hands"], now["hands"], strict=True)
    return {card for earlier, later in pairs for card in set(earlier) & set(later)}


def test_each_hand_keeps_its_count_of_the_cards_held_since_every_reshuffle():
    def counts(env, since):
        return [[len(cards & set(each)) for each in env.view()["hands"]] for cards in since]

    telling = moved = 0
    for env, since in with_cards_held(0):
        telling += len({frozenset(cards) for cards in since if cards}) > 1
        for seat in SEATS:
            world = env.resample_hidden(f"player_{seat}", telling)
            audit(world)
            assert counts(world, since) == counts(env, since)
            moved += world.view()["hands"] != env.view()["hands"]
    assert telling > 20 and moved > 20


def test_a_resampled_merovingian_knows_the_cards_held_longest():
    held = {SMITH: "2S 3S", ZION: "5S 6S"}
    pile = " ".join(card for card in CARDS if card not in ("2S", "3S", "5S", "6S"))
    env = staged(MEROVINGIAN, "mission", hands=held, discards=pile)
    take(env, "draw", "target +1")
    play_until(env, ZION, "mission")
    take(env, "draw")
    take(env, min(legal_names(env)))
    for world in worlds(env, ARCHITECT):
        assert set(seen_by(world, MEROVINGIAN)["known"][ZION]) <= {"2S", "3S", "5S", "6S"}
