"""MatriO told move by move, from one viewer's knowledge."""

from matrio_env.core.game import View
from matrio_env.core.telling import IS_OUT, Telling, listed, players_named
from matrio_env.games.matrio.pieces import SUITS
from matrio_env.games.matrio.text.briefing import briefing, fine_print
from matrio_env.games.matrio.text.notation import SUIT_WORDS, spoken

HOW_TO_PLAY = (
    "The holder of 2C starts. On your turn, pick a card and then a tray. Nobody may pass.",
    "While a tray of the card's suit is empty, it must go on one. After that it covers a card of "
    "any suit. A joker goes on any tray.",
    "Complete a row and a column, and you own the cell where they meet. It scores their dot "
    "product, and changes whenever one of the eight cards is covered.",
    "Aces are 1, court cards 10, the queen of spades 13 and jokers 0. Red cards are negative.",
    "When all nine cells are owned, anyone without one is out. The others play all their cards.",
    "The highest sum of cells wins, even below zero. Equal totals share the win.",
)


def narrate(before: View, action: str, after: View) -> str:
    move = after["last_move"]
    if move == before["last_move"]:
        return ""
    parts = [f"player_{move['seat']} plays {spoken(move['card'])} on {move['tray']}"]
    if covered := before["trays"][move["tray"]]:
        parts.append(f"covering {spoken(covered)}")
    if claimed := [
        f"r{row + 1}c{column + 1}"
        for row in range(3)
        for column in range(3)
        if before["owners"][row][column] != after["owners"][row][column]
    ]:
        parts.append(f"and claims {listed(claimed)}")
    changes = [
        f"player_{seat} {'gains' if now > was else 'loses'} {abs(now - was)}, to {now}."
        for seat, (was, now) in enumerate(zip(before["totals"], after["totals"], strict=True))
        if now not in (None, was)
    ]
    if after["out"] != before["out"]:
        changes.append("Every cell is now owned, which knocks out anyone without one.")
    return " ".join([", ".join(parts) + ".", *changes])


def _prompt(view: View) -> str:
    card = view["picked"]
    if not card:
        return "Pick a card from your hand."
    if card[-1] not in SUITS:
        return "Put the joker on any tray. It counts as 0."
    if any(top is None and tray[-1] == card[-1] for tray, top in view["trays"].items()):
        return f"Put {card} on an empty tray for {SUIT_WORDS[SUITS.index(card[-1])]}."
    return f"Put {card} on top of any card, since its suit's trays are filled."


def _verdict(view: View) -> str:
    totals = (
        f"{total} for player_{seat}"
        for seat, total in enumerate(view["totals"])
        if total is not None
    )
    verb = "has" if len(view["winners"]) == 1 else "tie for"
    winners = players_named(view["winners"])
    return f"The final totals are {listed(totals)}, so {winners} {verb} the highest."


TELLING = Telling(
    wording=lambda view, action: spoken(action),
    prompt=_prompt,
    verdict=_verdict,
    landmarks={"knock-out": IS_OUT},
    score="Totals",
    fine_print=fine_print,
    briefing=briefing,
)
