"""Letter Grid told move by move, from one viewer's knowledge and side of the table."""

from dataclasses import replace

from matrio_env.core.game import View
from matrio_env.core.telling import Telling, counted, listed
from matrio_env.games.letter_grid.pieces import (
    CARDS,
    DECK_SIZE,
    LABELS,
    POINTS,
    SQUARE_PLACES,
    SQUARES,
)
from matrio_env.games.letter_grid.text.briefing import briefing, fine_print
from matrio_env.games.letter_grid.text.notation import edge_letters

_SCORING = (
    "Only the three squares whose row and column have the same letter count, each for the player "
    "who filled it. A card scores its number there, or double if it bears that letter."
)
HOW_TO_PLAY = (
    "In each round, choose a deck of six from your cards. Then, in secret, the challenger labels "
    "the columns A, B and C in any order, and the other labels the rows.",
    "Take turns to put a card on an empty square, until the board is full. Unless the game was "
    "set up otherwise, a coin toss decides who starts.",
    _SCORING,
    "The higher total wins the round, and a random one of the loser's six cards. Holding more of "
    "the three squares breaks a tie.",
    "The roles swap each round, and whoever wins more rounds wins the match. A player with fewer "
    "than six cards when a round is due loses it at once.",
)
HOW_TO_PLAY_SMALL = (
    "Both have the same cards, face up. Label the columns, or the rows, A, B and C in secret.",
    "Take turns to put a card on an empty square, until both decks are empty.",
    _SCORING,
    "The higher total wins. Holding more of the three squares breaks a tie, or else it is a draw.",
)


def _lines_of(view: View) -> str:
    return "columns" if view["to_move"] == view["challenger"] else "rows"


def _wording(view: View, action: str) -> str:
    """A spectator sits with the challenger, and so faces the other's rows upside down."""
    if view["seat"] is not None or _lines_of(view) == "columns":
        return action
    if action in SQUARES.names:
        return f"r{4 - int(action[1])}{action[2:]}"
    return action[::-1] if action in LABELS.names else action


def _prompt(view: View) -> str:
    if view["phase"] == "deck":
        chosen = view["hand_sizes"][view["to_move"]]
        return f"Add card {chosen + 1} of {DECK_SIZE} to your deck for round {view['round']}."
    if view["phase"] == "labels":
        order = "from the left" if _lines_of(view) == "columns" else "from the top"
        return f"Label your {_lines_of(view)} in secret, {order}."
    if view["phase"] == "card":
        return "Pick a card to place."
    return f"Put {view['picked']} on an empty square. It doubles on a letter that it bears."


def _reveal(played: View, seat: int | None) -> str:
    columns, rows = edge_letters(played, seat)
    squares, held = [], [0, 0]
    for row, column in SQUARE_PLACES:
        if rows[row] == columns[column]:
            fate = "is empty"
            if placed := played["board"][row][column]:
                points = POINTS[CARDS.parse(placed["card"]), "ABC".index(rows[row])]
                fate = f"scores {points} for player_{placed['seat']}"
                held[placed["seat"]] += 1
            squares.append(f"r{row + 1}c{column + 1} {fate}")
    shown = f"The columns were {columns} and the rows {rows}, so {listed(squares)}."
    result = played["result"]
    winner, points = result["winner"], result["points"]
    if winner is None:
        return f"{shown} It is a draw at {points[0]} each."
    margin = f"by {points[winner]} to {points[1 - winner]}"
    if points[0] == points[1]:
        margin = (
            f"at {points[0]} each, by holding {held[winner]} of those squares to {held[1 - winner]}"
        )
    if result["stake"] is None:  # a small game, which has no rounds either
        return f"{shown} player_{winner} wins {margin}."
    return f"{shown} player_{winner} wins the round {margin}, and takes {result['stake']}."


def narrate(before: View, action: str, after: View) -> str:
    mover, is_shown = f"player_{before['to_move']}", before["seat"] in (None, before["to_move"])
    if before["phase"] == "deck":
        return f"{mover} adds {action if is_shown else 'a card'} to the deck."
    if before["phase"] == "labels":
        letters = f" {_wording(before, action)}" if is_shown else ""
        starts = "" if after["starter"] is None else f" player_{after['starter']} places first."
        return f"{mover} labels the {_lines_of(before)}{letters}.{starts}"
    if before["phase"] == "card":
        return ""
    played = after if after["round"] == before["round"] else after["earlier_rounds"][-1]
    row, column = next(
        (row, column)
        for row, column in SQUARE_PLACES
        if played["board"][row][column] != before["board"][row][column]
    )
    deed = f"{mover} puts {played['board'][row][column]['card']} on r{row + 1}c{column + 1}."
    return f"{deed} {_reveal(played, before['seat'])}" if played["result"] else deed


def _verdict(view: View) -> str:
    wins, winner = view["wins"], view["winners"][0]
    if view["round"] < view["rounds"]:
        cards = counted(view["inventory_sizes"][1 - winner], "card")
        return f"player_{1 - winner} has only {cards} left, too few for another deck."
    if view["rounds"] > 1 and wins[0] == wins[1]:
        return f"Each won {counted(wins[0], 'round')}."
    if view["rounds"] > 1:
        return f"player_{winner} won {counted(wins[winner], 'round')} to {wins[1 - winner]}."
    own, other = (view["result"]["points"][seat] for seat in (winner, 1 - winner))
    if own > other:
        return f"player_{winner} scored {own} to {other}."
    if len(view["winners"]) == 1:
        return f"Both scored {own}, and player_{winner} held more of the squares that count."
    return f"Both scored {own}, with as many of the squares that count."


TELLING = Telling(
    wording=_wording,
    prompt=_prompt,
    verdict=_verdict,
    score="Stakes: the numbers on cards won, less those lost",
    fine_print=fine_print,
    briefing=briefing,
)
TELLING_SMALL = replace(TELLING, score="Points")
