"""Staging Matrix Conquest positions in a line or two."""

from tests.support import dealt, legal_names, take

# The seats of the default factions.
ARCHITECT, SMITH, MEROVINGIAN, ZION = SEATS = range(4)
CORNERS = ("a1", "a8", "h8", "h1")
SQUARES = [file + rank for rank in "12345678" for file in "abcdefgh"]
RANKS = ["A", "2", "3", "4", "5", "6", "7", "8", "9", "10", "J", "Q", "K"]
CARDS = [rank + suit for suit in "SDCH" for rank in RANKS]


def stacks(text):
    """'a1:3 b2' is three agents on a1 and one on b2."""
    entries = [entry.partition(":") for entry in text.split()]
    return {square: int(size or 1) for square, _, size in entries}


def position(active, phase, agents=None, hands=None, rest_to=None, **keys):
    """`agents` and `hands` are text by seat. Other seats have 4 in their corner, and no cards.

    `rest_to` is a seat that holds every card not named, so that the deck can be short.
    """
    agents = {seat: f"{CORNERS[seat]}:4" for seat in SEATS} | (agents or {})
    held = [(hands or {}).get(seat, "").split() for seat in SEATS]
    piles = {key: keys.pop(key, "").split() for key in ("deck", "discards")}
    if rest_to is not None:
        named = {card for cards in (*held, *piles.values()) for card in cards}
        held[rest_to] += [card for card in CARDS if card not in named]
    board = [stacks(agents[seat]) for seat in SEATS]
    return {"active": active, "phase": phase, "agents": board, "hands": held, **piles, **keys}


def staged(*args, seed=0, options=None, **keys):
    return dealt("conquest", seed, position(*args, **keys), **(options or {}))


def asked(env):
    """Who decides, and what."""
    view = env.view()
    return view["to_move"], view["stage"]


def choices(env, block):
    """The legal actions of one block, without the block's name."""
    return {name.split()[1] for name in legal_names(env) if name.startswith(f"{block} ")}


def hand(env, seat):
    return set(env.view()["hands"][seat])


def agents_of(env, seat):
    return env.view()["agents"][seat]


def seen_by(env, seat):
    return env.view(f"player_{seat}")


def play_until(env, seat, stage):
    """Take the last legal action, which is to pass if allowed, until `seat` is asked `stage`."""
    while asked(env) != (seat, stage):
        env.step(env.legal_actions()[-1])


def pass_fight(env):
    """Every side that is asked passes, until this throw of the dice is settled."""
    view = env.view()
    for seat, sixes in enumerate(view["fight"]["sixes"]):
        if sixes is not None and view["hand_sizes"][seat]:
            take(env, "pass")
