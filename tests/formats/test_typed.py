"""Games and deals as people type them."""

import re

import pytest

from matrio_env import InputError, load_deals, load_record
from tests.fixtures import FIXTURES

GAME = (FIXTURES / "typed_game.txt").read_text()
DEALS = (FIXTURES / "deals.txt").read_text()


def each_line(change):
    return lambda text: "\n".join(change(n, line) for n, line in enumerate(text.split("\n")))


def with_suits(symbols):
    suits = dict(zip("SDCH", symbols, strict=True))
    return lambda text: re.sub("[SDCH]", lambda letter: suits[letter[0]], text)


def labelled(label):
    """Puts a label before each hand."""

    def change(text):
        seats = iter(range(100))
        return re.sub(r"(?m)^(?=.{30})", lambda _: label.format(next(seats) % 4), text)

    return change


STYLES = {
    "lower case": str.lower,
    "upper case": str.upper,
    "wide spacing": lambda text: text.replace(" ", " \t\xa0 ").replace("\n", "  \n  "),
    "no spacing": lambda text: text.replace(" ", ""),
    "spaces within names": lambda text: text.replace("S", " S"),
    "commas": lambda text: text.replace(" ", ", "),
    "black suits": with_suits("♠♦♣♥"),
    "white suits": with_suits("♤♢♧♡"),
    "emoji suits": with_suits([suit + "\ufe0f" for suit in "♠♦♣♥"]),
    "T for 10": lambda text: text.replace("10", "T"),
    "blank lines": lambda text: "\n \n" + text.replace("\n", "\n\n"),
    "no last newline": str.strip,
    "comments": each_line(lambda n, line: f"{line} # QS r1S?\n// {n}: so/so"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "BOM": lambda text: "\ufeff" + text,
    "UTF-16": lambda text: text.encode("utf-16"),
    "title": lambda text: "Friday's game, 3/4/2026\n" + text,
    "title with a colon": lambda text: "MatriO: the final\n=====\n" + text,
    "title like cards": lambda text: "ASH v JD\n" + text,
    "two titles": lambda text: "Club night\n2026-04-03\n\n" + text,
    "code fence": lambda text: f"```text\n{text}```\n",
    "spreadsheet": lambda text: 'sep=;\n"' + text.replace(" ", '";"').replace("\n", '";;\n"') + '"',
    "headings": lambda text: "Hands\n" + text.replace("\n\n", "\n\nDeal 2\nMoves:\n"),
    "seat labels": labelled("player_{}: "),
    "bare seat labels": labelled("Player {} "),
    "names": labelled("Ann S: "),
    "numbered lines": each_line(lambda n, line: line and f"{n + 1}. {line}"),
    "bullets": each_line(lambda n, line: line and f"• {line}"),
    "on": lambda text: re.sub(r" (?=[rc]\d)", " on ", text),
    "arrows": lambda text: re.sub(r" (?=[rc]\d)", " -> ", text),
}


@pytest.fixture
def typed(tmp_path):
    def write(content):
        path = tmp_path / "typed.txt"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


def test_a_typed_game_is_played_as_written():
    record, lines = load_record(FIXTURES / "typed_game.txt"), GAME.splitlines()
    assert record.position == {"hands": [line.split() for line in lines[:4]]}
    assert record.actions == " ".join(lines[4:]).split()
    assert record.result == load_record(FIXTURES / "record_v1_matrio.json").result


def test_typed_deals_are_read_in_order():
    hands = [line.split() for line in DEALS.splitlines() if line]
    assert load_deals(FIXTURES / "deals.txt") == [{"hands": hands[:4]}, {"hands": hands[4:]}]


@pytest.mark.parametrize("style", STYLES)
def test_the_way_of_typing_makes_no_difference(style, typed):
    assert STYLES[style](GAME) != GAME
    assert load_record(typed(STYLES[style](GAME))) == load_record(FIXTURES / "typed_game.txt")
    assert load_deals(typed(STYLES[style](DEALS))) == load_deals(FIXTURES / "deals.txt")


def test_an_unfinished_game_stops_where_the_typing_does(typed):
    record = load_record(typed("\n".join(GAME.splitlines()[:8])))
    assert (len(record.actions), record.result["status"]) == (6, "running")


@pytest.mark.parametrize(
    ("number", "line", "cause"),
    [
        (6, "KS r3D", "line 6: .*KS must go on an empty spades tray"),
        (6, "X1 r1S", "line 6: .*X1 is not in the hand"),
        (6, "r3S KS", "line 6: .*a card must be picked before a tray"),
        (6, "KS r4S", "line 6: Unknown action 'r4S'"),
        (6, "KS", "line 6: A move is a card and a tray"),
        (7, "oops", "line 7: Unknown action 'oops'"),
        (54, "KS r3S", "line 54: The game is already over"),
        (1, "AS 2S 3S 4S 5S 10D", "line 1: Unknown card '10D'"),
        (2, "Ann's hand", "line 2: Unknown card"),
        (2, "AS", "lines 1 to 4: .*(repeat|Missing)"),
        (6, "KS " * 400, "line 6: it is over 1000 characters"),
    ],
)
def test_a_wrong_line_is_reported_with_its_number_and_its_rule(number, line, cause, typed):
    lines = GAME.split("\n")
    lines[number - 1] = line
    with pytest.raises(InputError, match=f"typed.txt, {cause}"):
        load_record(typed("\r\n".join(lines)))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "needs 4 hands"),
        (DEALS.rsplit("\n", 2)[0], "line 8: a deal needs 4 hands, one to a line, not 3"),
        (labelled("p{}: ")(DEALS).replace("p1", "p3"), "order of their seats"),
        ("word\n" * 9, "line 6: Unknown card"),
        (b"\x89PNG\r\n", "not UTF-8"),
        ("\n" * (2**22 + 1), "larger than"),
    ],
    ids=["empty", "short", "out of order", "prose", "binary", "huge"],
)
def test_a_bad_file_of_deals_is_refused(text, cause, typed):
    with pytest.raises(InputError, match=cause):
        load_deals(typed(text))


def test_an_oversized_typed_game_is_refused(typed):
    with pytest.raises(InputError, match="larger than the 262,144 characters"):
        load_record(typed(GAME + "\n" * 2**18))


def test_the_other_games_take_typed_deals(typed):
    inventories = [["1A", "2AB", "3ABC", "4C", "8A", "9BC"], ["1B", "1B", "5AC", "6A", "7C", "9C"]]
    text = "Two inventories\n1a 2ab 3abc 4c 8a 9bc\n1B,1B,5AC,6A,7C,9C\n"
    assert load_deals(typed(text), "letter_grid") == [{"inventories": inventories}]
    hands = [["AS"], ["10H"], ["2C", "3C"], ["KD"]]
    assert load_deals(typed("A♠ | th | 2c 3c | Kd"), "conquest") == [{"hands": hands}]
    with pytest.raises(InputError, match="line 1: Unknown card 'AZ'"):
        load_deals(typed("AZ\n2S\n3S\n4S\n5S"), "conquest")
