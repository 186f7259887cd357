"""Sorting typed lines into rows of cards and the titles, headings and headers around them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise

from matrio_env.core.errors import InputError, brief
from matrio_env.formats.typed.labels import NO_LABEL, Column, Holds, Label, extended, header_of
from matrio_env.formats.typed.lines import SPACES, Line, cells_of, delimiter_of
from matrio_env.formats.typed.spelling import Picks, Vocabulary, words_of

_MOST_TITLE_LINES = 5
_SHORTEST_TITLE = 4  # anything shorter may be a mistyped hand of one card
_MOST_CARDS_IN_A_TITLE = 3
_MOST_WORDS_IN_A_LABEL = 6
_DATE_OR_TIME = re.compile(
    r"\b\d{1,4}([/.-])\d\d?\1(?:\d{4}|\d\d?)(?:T|\b)"
    r"|(?<![\d:])\d\d?:\d\d(?::\d\d)?(?: ?[ap]m|Z)?(?=[\s,;\")\]]|$)|\b\d\d? ?[ap]m\b",
    re.IGNORECASE,
)
_DATE_MARK = re.compile(r"[/.:mM-]")
_BREAK = re.compile(r"[|/]|\]\s*,?\s*\[(?=[^\]]*[,\s])")
_HEADING = re.compile(
    r"(?:board|deal|game|round) ?(?:(?:no|number)? ?#? ?\d+\b.*)?|hands|deals|moves|sep", re.I
)
_NUMBER_MARK = re.compile(r"\s*\(?#?\d{1,9}\s*[.)]")
_TRAY = re.compile(r"[rc]\d\S", re.IGNORECASE)
_ENGLISH_CARDS = ("as", "ad", "ah", "As")
_CARD_COLUMNS = (Holds.CARDS, Holds.ONE_SEATS_CARDS)
_LABEL_COLUMNS = (Holds.DEAL, Holds.SEAT, Holds.LABEL, Holds.NOTE)
_NO_COLUMN = Column(Holds.UNKNOWN)
_words_of_cell = lru_cache(2**10)(words_of)


@dataclass(slots=True)
class Row:
    """A hand, a move, or a deal with a hand to a cell."""

    line: int
    cells: list[Picks]
    label: Label = NO_LABEL
    owners: tuple[Label, ...] = ()
    """The seat and the name that each cell is said to be for."""
    is_deal: bool = False
    """Whether a header, or a label on every cell, says that each cell is a hand."""
    gap: int = 0
    """Since the row before: 0 on the same line, 1 on the next, and one more for a blank line."""
    heading: str | None = None
    """What heads the rows from here on: "deal 3", or "" for a heading that names no one deal."""
    is_under_names: bool = False
    """Whether the title above it could be a header row of the players' names."""

    @property
    def picks(self) -> Picks:
        return self.cells[0] if len(self.cells) == 1 else sum(self.cells, ())


def _words_in(line: str) -> list[str]:
    return words_of(_BREAK.sub(" ", line).replace(":", " "))


def _is_same_hand(earlier: list[Column], column: Column) -> bool:
    return column.holds is Holds.ONE_SEATS_CARDS and earlier[-1:] == [column]


def unknown_word(vocabulary: Vocabulary, word: str, place: str = "") -> InputError:
    examples = ", ".join(vocabulary.expected.examples)
    return InputError(
        f"{place}Unknown {vocabulary.expected.kind} {brief(word)}. Names look like: {examples}. "
        "Put a colon after a player's name, and // before a title or a remark."
    )


class RowReader:
    """Every line with a card on it becomes a row or is refused, but for a title's chance word."""

    def __init__(
        self, vocabulary: Vocabulary, source: str, players: int, smallest_hand: int | None
    ) -> None:
        """`smallest_hand` is None for moves, which take no titles."""
        self._vocabulary, self._source, self._players = vocabulary, source, players
        self._smallest_hand = smallest_hand or 0
        self._titles_left = _MOST_TITLE_LINES if smallest_hand else 0
        self._card_titles_left = players - 1  # so that a whole deal is never taken for titles
        self._columns: list[Column] = []
        self._delimiter: str | None = None
        self._has_column_per_seat = self._has_label_column = False
        self._gap = 1
        self._heading: str | None = None
        self._next_label = NO_LABEL
        self._is_under_names = False

    def rows(self, lines: Iterable[Line]) -> Iterator[Row]:
        for number, line in lines:
            if not line:
                self._gap += 1
                continue
            try:
                rows = self._rows_in(number, line)
            except InputError as error:
                raise InputError(f"{self._source}, line {number}: {error}") from None
            if rows:
                rows[0].gap, rows[0].heading = self._gap, self._heading
                self._gap, self._heading, self._next_label = 1, None, NO_LABEL
                self._titles_left = 0
                yield from rows

    def _rows_in(self, number: int, line: str) -> list[Row]:
        # Large files are written by programs, whose lines need little of the reading below.
        is_simple = not self._columns and "\t" not in line
        if is_simple and (picks := self._vocabulary.word_by_word(line.split())):
            return [Row(number, [picks], self._next_label)]
        line, dates = _DATE_OR_TIME.subn(" ", line) if _DATE_MARK.search(line) else (line, 0)
        if self._titles_left or not self._vocabulary.is_among(line.replace(",", " ").split()):
            words = _words_in(line)
            if not self._vocabulary.is_among(words):
                self._read_line_without_cards(line, words, has_date=dates > 0)
                return []
            if self._titles_left and self._is_title_with_cards(line, words):
                self._titles_left -= 1
                self._card_titles_left -= 1
                return []
        rows, label = [], self._next_label
        # In a table with a header, a slash is part of a cell, as in N/A.
        is_in_table = self._delimiter is not None and self._delimiter in line.strip()
        for part in [line] if is_in_table and self._has_label_column else _BREAK.split(line):
            row = self._row(number, part, label)
            if row.cells:
                rows.append(row)
            # What has no cards labels the next part, as in "| Ann | AS KH |".
            label = NO_LABEL if row.cells else row.label
        if label.bare_word or not rows:
            raise self._unknown([label.bare_word] if rows else _words_in(line))
        return rows

    def _read_line_without_cards(self, line: str, words: list[str], *, has_date: bool) -> None:
        text = " ".join(words)
        delimiter = delimiter_of(line) or SPACES
        cells = cells_of(line, delimiter)
        label = extended(NO_LABEL, text, is_marked=True) or NO_LABEL
        is_fence = line.startswith("```")
        if is_fence or not words or (label.form == "1" and not label.deal and label.seat is None):
            self._gap += 1
        elif not has_date and "|" not in line and (columns := header_of(cells, self._players)):
            self._columns, self._delimiter, self._heading = columns, delimiter, self._heading or ""
            self._has_label_column = any(each.holds in _LABEL_COLUMNS for each in columns)
            self._has_column_per_seat = any(each.holds is Holds.ONE_SEATS_CARDS for each in columns)
        elif _HEADING.fullmatch(text):
            self._heading = label.deal or self._heading or ""
        elif line.rstrip(',;"*_ ').endswith(":") or (label.seat is not None and not label.form):
            self._next_label = Label(seat=label.seat)
        elif self._columns and cells[0].isdecimal():
            raise self._unknown(words_of(cells[-1]) or words)
        elif self._titles_left and self._is_prose(words, is_long=has_date):
            self._titles_left -= 1
            self._is_under_names = sum(bool(cell.strip()) for cell in cells) == self._players
        else:
            raise self._unknown(words)

    def _is_prose(self, words: list[str], *, is_long: bool) -> bool:
        if self._vocabulary.is_most_of(words, _MOST_CARDS_IN_A_TITLE + 1):
            return False
        is_long = is_long or len("".join(words)) >= _SHORTEST_TITLE
        return is_long and not any(map(_TRAY.fullmatch, words))

    def _is_title_with_cards(self, line: str, words: list[str]) -> bool:
        """Such as "Ann v JD", where a line with so few cards cannot be a hand."""
        cards = [word for word in words if self._vocabulary.in_word(word)]
        if self._columns or not self._card_titles_left:
            return False
        if not self._is_prose(words, is_long=len(line) >= _SHORTEST_TITLE):
            return False
        if self._smallest_hand <= _MOST_CARDS_IN_A_TITLE:
            is_english = cards and all(word in _ENGLISH_CARDS for word in cards)
            others = [word for word in words if word not in cards]
            in_a_sentence = line.split()[-1].isalpha() and len(line.split()[-1]) >= _SHORTEST_TITLE
            return bool(is_english and others and in_a_sentence)
        counts = [len(self._vocabulary.in_word(word)) for word in words]
        # Cards side by side, or alone after a label, are a hand that is too short.
        has_run = any(first and second for first, second in pairwise(counts))
        after_label = re.findall(r"[^\s,;\"]+", _NUMBER_MARK.sub("", line.rpartition(":")[2]))
        is_hand = has_run or self._vocabulary.in_words(after_label)
        return sum(counts) <= _MOST_CARDS_IN_A_TITLE and not is_hand

    def _row(self, number: int, text: str, label: Label) -> Row:
        delimiter = delimiter_of(text, self._delimiter) or (
            SPACES if self._delimiter == SPACES else None
        )
        if delimiter and text.count('"') % 2:
            raise InputError("A quote is not closed. Keep each cell on one line.")
        cells = cells_of(text, delimiter)
        columns = self._columns if delimiter == self._delimiter and len(cells) > 1 else []
        row = Row(number, [], label, is_under_names=self._is_under_names)
        row.is_deal = bool(delimiter) and self._has_column_per_seat
        owners: list[Column] = []
        later_labels: list[Label] = []
        for index, cell in enumerate(cells):
            column = columns[index] if index < len(columns) else _NO_COLUMN
            if not cell:
                continue
            if column.holds in _LABEL_COLUMNS:
                row.label = self._with_column(row.label, column, cell)
                continue
            own, picks = self._labelled(cell, NO_LABEL if row.cells else row.label)
            if not row.cells:
                if not picks and column.holds in _CARD_COLUMNS and own.name != row.label.name:
                    raise self._unknown(words_of(cell))
                row.label = own
            elif own is not NO_LABEL:
                if not picks:
                    raise self._unknown(words_of(cell) or [cell])
                later_labels.append(own)
            if picks and row.is_deal and _is_same_hand(owners, column):
                row.cells[-1] += picks
            elif picks:
                row.cells.append(picks)
                owners.append(column)
        row.owners = tuple(Label(seat=column.seat, name=column.title) for column in owners)
        if later_labels:
            self._check_label_on_every_cell(row, later_labels)
        return row

    def _check_label_on_every_cell(self, row: Row, later_labels: list[Label]) -> None:
        """As in "Ann: AS, Bob: 2S", which is a deal."""
        labels = [row.label, *later_labels]
        is_uniform = len(labels) == len(row.cells) and row.label != NO_LABEL
        for label in later_labels:
            if label.slip or not is_uniform or not row.label.form.endswith(label.form):
                raise self._unknown([label.bare_word or label.name or str(label.number)])
        row.is_deal = True
        row.owners = tuple(Label(seat=label.seat, name=label.name) for label in labels)

    def _with_column(self, label: Label, column: Column, cell: str) -> Label:
        words = _words_of_cell(cell)
        picks = self._vocabulary.in_words(words)
        is_person = column.holds is Holds.SEAT or column.title.endswith("name")
        # Initials such as JD are safe where a hand's size would show that a card was lost.
        is_initials = len(picks) == 1 and self._smallest_hand != 1 and is_person
        if picks and not is_initials:
            raise InputError(
                f"{brief(cell)} is under {brief(column.title)}, which is not a column of cards. "
                "Move it, or rename the column."
            )
        if column.holds is Holds.NOTE or not words:
            return label
        if column.holds is Holds.DEAL:
            return replace(label, deal=f"deal {' '.join(words).lower()}", deal_cell=cell.strip())
        is_seat = column.holds is Holds.SEAT and cell.strip().isdecimal()
        return extended(label, f"seat {cell}" if is_seat else cell, is_marked=True) or label

    def _labelled(self, cell: str, label: Label) -> tuple[Label, Picks]:
        """A cell's cards, and `label` with whatever stands before them."""
        if picks := self._vocabulary.word_by_word(cell.split()):
            return label, picks
        marked, colon, rest = cell.rpartition(":")
        if mark := _NUMBER_MARK.match(rest):
            marked, rest = f"{marked} {mark[0]}", rest[mark.end() :]
        words = words_of(rest)
        if marked:
            cards = self._vocabulary.count_among(words_of(marked.replace(":", " ")))
            # One card alone may be initials.
            if cards > 1 or (cards and colon and (":" in marked or not words)):
                raise InputError(
                    f"{brief(marked)} has cards, but what stands before a colon is a label. "
                    "Put one hand or move on a line, and // before a remark."
                )
            label = extended(label, marked, is_marked=True) or label
        for size in range(min(len(words), _MOST_WORDS_IN_A_LABEL) + 1):
            picks = self._vocabulary.in_words(words[size:])
            if picks or size == len(words):
                before = words[:size]
                longer = extended(label, " ".join(before), is_marked=False) if size else label
                if longer and not self._vocabulary.count_among(before):
                    return longer, picks
                break
        raise self._unknown(words)

    def _unknown(self, words: list[str]) -> InputError:
        """The error for the first word that is no name, and preferably no label."""
        wrong = [word for word in words if not self._vocabulary.in_word(word)] or words
        after_cards = [
            word
            for index, word in enumerate(words)
            if word in wrong and self._vocabulary.count_among(words[:index])
        ]
        no_labels = [word for word in wrong if not extended(NO_LABEL, word, is_marked=False)]
        return unknown_word(self._vocabulary, (no_labels or after_cards or wrong or [""])[0])
