"""Deals and MatriO games as a person would type them: hands, then a move a line."""

from collections.abc import Iterator
from typing import Any

from matrio_env.core.errors import InputError, brief, located
from matrio_env.core.files import PathLike, read_text
from matrio_env.core.game import Options
from matrio_env.envs.aec import GameEnv
from matrio_env.formats.typed.deals import DealReader
from matrio_env.formats.typed.lines import Line, lines_of
from matrio_env.formats.typed.rows import Row, RowReader, unknown_word
from matrio_env.formats.typed.spelling import Vocabulary
from matrio_env.games.variant import Variant

__all__ = ["load_deals"]

MAX_BYTES = 2**22
MAX_GAME_CHARACTERS = 2**18


def load_deals(path: PathLike, game: str = "matrio", options: Options | None = None) -> list[Any]:
    """Fixed deals, typed or from a spreadsheet, as positions for `reset` or `evaluate`."""
    deals = DealReader(GameEnv(game, **Variant(game, options or {}).options), str(path))
    lines = lines_of(read_text(path, MAX_BYTES), str(path), deals.cards)
    return deals.positions(list(deals.row_reader(deals.cards).rows(lines)))


def read_typed_game(text: str, source: str) -> GameEnv:
    """An env in which the typed MatriO game has been played."""
    if len(text) > MAX_GAME_CHARACTERS:
        raise InputError(
            f"{source} is larger than the {MAX_GAME_CHARACTERS:,} characters that a typed game "
            "may take."
        )
    env = GameEnv("matrio")
    game = env.variant.game
    deals, actions = DealReader(env, source), Vocabulary(game.actions)
    lines = lines_of(text, source, actions)
    hands, moves = _hands_and_moves(lines, deals, actions, source, game.players)
    env.reset(0, deals.positions(hands)[0])
    moves += RowReader(actions, source, game.players, None).rows(lines)
    players = {hand.label.name for hand in hands}
    are_all_named = all(move.label.name for move in moves)
    for move in moves:
        with located(f"{source}, line {move.line}"):
            # Otherwise "undo KS r3S" would be a move by someone called Undo.
            label = move.label
            is_stranger = label.bare_word and label.name not in ("", *players)
            if is_stranger and (label.slip or not are_all_named):
                raise unknown_word(actions, label.slip or label.bare_word)
            _play(env, move)
    return env


def _hands_and_moves(
    lines: Iterator[Line], deals: DealReader, actions: Vocabulary, source: str, players: int
) -> tuple[list[Row], list[Row]]:
    """The rows of the deal, and any moves on the line where it ends. No later line is taken."""
    # Trays are read too, so that a move in a hand's place is reported as a missing hand.
    reader = deals.row_reader(Vocabulary(actions.names, expected=deals.cards.names))
    hands: list[Row] = []
    moves: list[Row] = []
    is_dealt = False
    for line in lines:
        for row in reader.rows([line]):
            is_dealt = is_dealt or not deals.cards.word_by_word(list(row.picks))
            (moves if is_dealt else hands).append(row)
            is_dealt = is_dealt or len(hands) == players or deals.is_deal(row)
        if is_dealt:
            break
    if not hands and moves:
        raise InputError(f"{source}, line {moves[0].line}: the {players} hands must come first.")
    return hands, moves


def _play(env: GameEnv, move: Row) -> None:
    if len(move.picks) != 2:
        typed = brief(" ".join(move.picks))
        raise InputError(f"A move is a card and a tray, such as QS r2S, not {typed}.")
    if not env.legal_actions():
        raise InputError("The game is already over.")
    for name in move.picks:
        env.step(env.parse_action(name))
