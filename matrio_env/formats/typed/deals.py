"""Gathering typed rows into deals, within the bounds that headings and blank lines set."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, pairwise
from typing import Any

from matrio_env.core.actions import Names
from matrio_env.core.errors import InputError, brief, located
from matrio_env.envs.aec import GameEnv
from matrio_env.formats.typed.labels import FACTIONS, NO_LABEL, check_clockwise
from matrio_env.formats.typed.rows import Row, RowReader, unknown_word
from matrio_env.formats.typed.spelling import Picks, Vocabulary

# These games take or refuse a deal by its hands' sizes and by whether a card repeats.
_SMALLEST_HANDS = {"matrio": 13, "letter_grid": 6, "conquest": 1}


class DealReader:
    """Turns rows into positions, which `env` checks."""

    def __init__(self, env: GameEnv, source: str) -> None:
        game = env.variant.game
        if not game.has_deals:
            raise InputError(f"{game.title} has no deals: the players always hold the same cards.")
        if "card" not in game.actions.ranges or not game.position_keys:
            raise InputError(f"{game.title} has no hands of cards, so it takes no typed deals.")
        self._env, self._source, self._players = env, source, game.players
        self._key = game.position_keys[0]
        self._smallest_hand = _SMALLEST_HANDS.get(env.variant.name, 1)
        self._is_judged_by_shape = env.variant.name in _SMALLEST_HANDS
        self._good_shapes: set[tuple[int, ...]] = set()
        self.cards = Vocabulary(
            Names("card", [game.actions[each] for each in game.actions.ranges["card"]])
        )
        self._deals_whole_pack = self._smallest_hand * game.players == len(self.cards.names)

    def row_reader(self, vocabulary: Vocabulary) -> RowReader:
        return RowReader(vocabulary, self._source, self._players, self._smallest_hand)

    def positions(self, rows: list[Row]) -> list[dict[str, Any]]:
        if not rows:
            raise self._wrong_count([])
        if any(map(self.is_deal, rows)):
            deals = list(map(self._hands_in, rows))
        else:
            self._refuse_ambiguous(rows)
            sections = list(_sections(rows))
            if len(sections) == 1 and (sections[0][0].heading or "").startswith("game"):
                sections[0][0].heading = None  # a lone "Game 7" is the title of the whole file
            self._refuse_stray_deal_cell(sections)
            deals = [deal for section in sections for deal in self._deals_in(section)]
        has_names = len({row.label.name for row in rows}) > 1
        return [self._position(deal, has_names=has_names) for deal in deals]

    def is_deal(self, row: Row) -> bool:
        """Whether a row's cells are hands, rather than the cards or suits of one hand."""
        if row.is_deal or len(row.cells) == 1:
            return row.is_deal
        if self._smallest_hand > 1:
            return max(map(len, row.cells)) >= self._smallest_hand
        is_divided = len(row.cells) == self._players < len(row.picks)
        return is_divided and not _is_sorted_by_suit(row.cells)

    def _hands_in(self, row: Row) -> list[Row]:
        if len(row.cells) != self._players:
            raise InputError(
                f"{self._place([row])}: a deal needs {self._players} hands, one to a cell, not "
                f"{len(row.cells)}. Give every row a whole deal, or every row one hand."
            )
        if row.label.slip and not self._is_whole_pack([row]):
            raise unknown_word(self.cards, row.label.slip, f"{self._place([row])}: ")
        owners = row.owners if row.is_deal else [NO_LABEL] * self._players
        return [Row(row.line, [cell], owner) for cell, owner in zip(row.cells, owners, strict=True)]

    def _refuse_ambiguous(self, rows: list[Row]) -> None:
        if self._smallest_hand == 1 and all(
            row.is_under_names and len(row.cells) == self._players for row in rows
        ):
            raise InputError(
                f"{self._place(rows[:1])}: this may be one hand or a whole deal. For deals, head "
                "the columns player_0, player_1 and so on. For hands, put // before the title."
            )

    def _refuse_stray_deal_cell(self, sections: list[list[Row]]) -> None:
        """A wrong cell splits its deal in two, and is rarer in the file than the right one."""
        counts = Counter(row.label.deal_cell for rows in sections for row in rows)
        split = [(rows[0].label.deal_cell, rows) for rows in sections if len(rows) % self._players]
        cell, rows = min(split[:2] or [("", [])], key=lambda at: (counts[at[0]], at[0].isdecimal()))
        if any(each for each, _ in split[:2]):
            cell = cell or rows[0].label.bare_word
            raise InputError(
                f"{self._place(rows)}: check the Deal cell {brief(cell)}. It must be on "
                f"{self._players} adjacent rows, one for each hand, not {len(rows)}."
            )

    def _deals_in(self, section: list[Row]) -> list[list[Row]]:
        players = self._players
        deals = [section[start : start + players] for start in range(0, len(section), players)]
        is_numbered = bool(section[0].heading)
        if (is_numbered and len(section) == players) or all(map(self._is_evidently_one, deals)):
            return deals
        blocks = self._blocks(section)
        for block in blocks:
            if len(block) % players or (is_numbered and block is blocks[0] and block[players:]):
                raise self._wrong_count(block)
        return deals

    def _blocks(self, section: list[Row]) -> list[list[Row]]:
        """The runs of hands between bounds. What follows every hand is spacing, and no bound."""
        for gap in sorted({row.gap for row in section[1:]} - {0}):
            starts = [index for index, row in enumerate(section) if row.gap >= gap or not index]
            if len(starts) < len(section):
                blocks = [section[start:end] for start, end in pairwise([*starts, len(section)])]
                if gap > 1 or max(map(len, blocks)) >= self._players:
                    return blocks
        return [section]

    def _is_evidently_one(self, hands: list[Row]) -> bool:
        """Whether these hands make a deal, wherever the blank lines fall."""
        if len(hands) != self._players:
            return False
        seats = [hand.label.seat for hand in hands]
        in_order = (list(range(self._players)), list(range(1, self._players + 1)))
        return seats in in_order or self._is_whole_pack(hands)

    def _is_whole_pack(self, hands: list[Row]) -> bool:
        if not self._deals_whole_pack:
            return False
        return len(set(chain.from_iterable(hand.picks for hand in hands))) == len(self.cards.names)

    def _wrong_count(self, block: list[Row]) -> InputError:
        place = self._place(block[-1:]) if block else self._source
        advice = ""
        if block:
            advice = (
                f" These start on line {block[0].line}. A heading or a blank line ends a deal, "
                "and a title that looks like cards needs // before it."
            )
        return InputError(
            f"{place}: a deal needs {self._players} hands, one to a line, not {len(block)}.{advice}"
        )

    def _position(self, hands: list[Row], *, has_names: bool) -> dict[str, Any]:
        if any(hand.label is not NO_LABEL for hand in hands):
            self._check_labels(hands, has_names=has_names)
        cards = [list(hand.picks) for hand in hands]
        sizes = list(map(len, cards))
        shape = (*sizes, len(set(chain(*cards))) == sum(sizes))
        # Staging takes far longer than reading, so one deal of each shape stands for the rest.
        if shape not in self._good_shapes:
            with located(self._place(hands)):
                self._env.reset(0, {self._key: cards})
            if self._is_judged_by_shape:
                self._good_shapes.add(shape)
        return {self._key: cards}

    def _check_labels(self, hands: list[Row], *, has_names: bool) -> None:
        labels = [hand.label for hand in hands]
        seats = [label.seat for label in labels if label.seat is not None]
        if seats != sorted(set(seats)):
            raise InputError(
                f"{self._place(hands)}: The hands must come in the order of their seats, "
                f"not {seats}."
            )
        names = [label.name for label in labels]
        with located(self._place(hands)):
            check_clockwise(names)
            if {*names} == {*FACTIONS} and names != self._env.options.get("factions", names):
                raise InputError(
                    f"Hands go by seat, so these need the option factions={json.dumps(names)}."
                )
        if self._is_whole_pack(hands):
            return
        for hand in hands:
            # A bare word is a label only where every hand has one like it.
            is_alone = any(label.form != hand.label.form for label in labels)
            if word := hand.label.slip or (is_alone and hand.label.bare_word):
                raise unknown_word(self.cards, word, f"{self._place([hand])}: ")
        for earlier, hand in pairwise(hands):
            number = hand.label.number
            if number is not None and number < (earlier.label.number or 0):
                raise self._starts_again(hand, number)
        for index, name in enumerate(names):
            if has_names and name and name in names[:index] and len(seats) < len(hands):
                raise self._starts_again(hands[index], name)

    def _starts_again(self, hand: Row, label: object) -> InputError:
        return InputError(
            f"{self._place([hand])}: {brief(label)} seems to start a new deal before the last has "
            f"its {self._players} hands. Add the missing hand, or correct the label."
        )

    def _place(self, rows: list[Row]) -> str:
        first, last = rows[0].line, rows[-1].line
        lines = f"line {first}" if first == last else f"lines {first} to {last}"
        return f"{self._source}, {lines}"


def _is_sorted_by_suit(cells: list[Picks]) -> bool:
    suits = [{card[-1] for card in cell} for cell in cells]
    return sum(map(len, suits)) == len(set().union(*suits)) == len(cells)


def _sections(rows: list[Row]) -> Iterator[list[Row]]:
    """The runs of rows under one heading or one deal number."""
    numbers = [row.label.number for row in rows if row.label.number is not None]
    # Numbers of lines and of seats change with every row, and those of deals do not.
    repeats = sum(number == following for number, following in pairwise(numbers))
    numbers_deals = 1 < len(set(numbers)) <= 2 * repeats
    section: list[Row] = []
    current = ""
    for row in rows:
        deal = row.label.deal
        if not deal and numbers_deals and row.label.number is not None:
            deal = f"deal {row.label.number}"
            row.label = replace(row.label, deal_cell=str(row.label.number))
        if deal and deal != current:
            row, current = replace(row, heading=deal), deal
        if row.heading is not None and section:
            yield section
            section = []
        section.append(row)
    yield section
