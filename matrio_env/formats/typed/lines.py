"""Cutting typed text into lines without comments, and lines into the cells of a spreadsheet."""

import csv
import re
import unicodedata
from collections.abc import Iterator

from matrio_env.core.errors import InputError, brief
from matrio_env.formats.typed.spelling import Vocabulary, words_of

Line = tuple[int, str]
"""A line's number and its text, which is empty only if the line is blank."""

_LONGEST_LINE = 1000
_MOST_MARKS = 8  # of # and // on a line, since each costs a reading of it
_INVISIBLE = re.compile(r"[\xad\u200b-\u200f\u202a-\u202e\u2060-\u2069\u20e3\ufe0e\ufe0f\ufeff]")
_COMMENT_MARK = re.compile(r"#|//")
_HASH_NUMBER = re.compile(r"#\d+(?![^\s.:,;)\"|\-\u2010-\u2015])")
_SPACED_HASH_NUMBER = re.compile(r"#\s+(\d+)\s+(?=\w)")
_MARKDOWN_HEADING = re.compile(r"#+\s*((?:deal|board)\s*#?\d+)[\s:#]*", re.IGNORECASE)
_HASH_COLUMN = re.compile(r'"?#"?(?=[,;\t]"?\w[^,;\t]*[,;\t])')
_BROKEN_CELL = re.compile(r"#(?:N/A|[A-Z/0]+[!?]|##+)(?=\"?[,;\t])")
_QUOTED = re.compile(r'"[^"]*"')
_WIDE_GAP = re.compile(" {2,}")
SPACES = "  "
"""The delimiter of columns that are lined up with spaces."""


def lines_of(text: str, source: str, vocabulary: Vocabulary) -> Iterator[Line]:
    """Each line less its comment. One that is only a comment is left out, so it bounds nothing."""
    for number, whole in enumerate(_INVISIBLE.sub("", text).split("\n"), 1):
        line = whole
        try:
            if "#" in line or "//" in line:
                line = _without_comment(line.strip(" "), vocabulary)
                if not line.strip():
                    continue
            if len(line) > _LONGEST_LINE and len(line := line.strip()) > _LONGEST_LINE:
                raise InputError(f"it is over {_LONGEST_LINE} characters long.")
        except InputError as error:
            raise InputError(f"{source}, line {number}: {error}") from None
        # A leading tab is kept, since it is an empty cell.
        yield number, unicodedata.normalize("NFKC", line).rstrip().lstrip(" ")


def _without_comment(line: str, vocabulary: Vocabulary) -> str:
    if heading := _MARKDOWN_HEADING.fullmatch(line):
        return heading[1]
    start = line[:_LONGEST_LINE]
    if _HASH_COLUMN.match(line) and not vocabulary.is_among(words_of(start)):
        return line.replace("#", "No", 1) if _has_column_names(start) else ""
    if (spaced := _SPACED_HASH_NUMBER.match(line)) and not vocabulary.in_words(words_of(start[1:])):
        picks = vocabulary.in_words(words_of(start[spaced.end() :]))
        if len(picks) > 1:
            raise InputError(
                f"{brief(line)} may be numbered or a comment. Start it with #{spaced[1]} to have "
                "it read, or with // to leave it out."
            )
    position, is_numbered = 0, False
    for _ in range(_MOST_MARKS):
        mark = _COMMENT_MARK.search(line, position)
        if not mark or mark.start() > _LONGEST_LINE:
            break
        before, rest = line[: mark.start()], line[mark.start() :]
        is_first = not vocabulary.is_among(words_of(before))
        if (broken := _BROKEN_CELL.match(rest)) and vocabulary.is_among(
            words_of(rest[:_LONGEST_LINE])
        ):
            raise InputError(f"the cell {broken[0]!r} is a spreadsheet's error. Correct it.")
        if _HASH_NUMBER.match(rest) and (
            (is_first and (before.strip() or _HASH_NUMBER.fullmatch(rest.strip())))
            or ((is_first or is_numbered) and _leads_to_names(rest, vocabulary))
        ):
            position, is_numbered = mark.end(), True
        elif before.count('"') % 2 and '"' in rest:
            # A comment in a quoted cell ends with the cell.
            line, position = before + rest[rest.index('"') :], mark.start() + 1
        else:
            return before
    return line


def _has_column_names(line: str) -> bool:
    return bool(re.search(r"hand|card|player|seat|north|challenger|architect", line, re.IGNORECASE))


def _leads_to_names(numbered: str, vocabulary: Vocabulary) -> bool:
    text = _COMMENT_MARK.split(numbered[1:_LONGEST_LINE], maxsplit=1)[0]
    words = words_of(text.replace(":", " "))
    # Something like a tray shows a move, even if both of its names are mistyped.
    return vocabulary.is_among(words) or any(re.fullmatch(r"[rcRC]\d\w?", word) for word in words)


def delimiter_of(line: str, usual: str | None = None) -> str | None:
    """What separates the cells of `line`. `usual` is what separates those of its header."""
    unquoted = _QUOTED.sub("", line) if '"' in line else line
    marks = "\t;," if usual in (None, SPACES) else f"{usual}\t;,"
    return next((mark for mark in marks if mark in unquoted), None)


def cells_of(line: str, delimiter: str | None) -> list[str]:
    if delimiter is None:
        return [line]
    if delimiter == SPACES:
        return _WIDE_GAP.split(line.strip())
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
