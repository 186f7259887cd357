"""Every typed line with a card on it is used, or refused by its number."""

import re

import pytest

from matrio_env import GameEnv, InputError, load_deals, load_record
from tests.fixtures import FIXTURES

HANDS = [line for line in (FIXTURES / "deals.txt").read_text().splitlines() if line]
DEAL = "\n".join((FIXTURES / "typed_game.txt").read_text().splitlines()[:4]) + "\n\n"
MOVES = ["KS r3S", "X1 r1S", "9D r1D"]
A, B = "6A 4B 4C 2ABC 1C 9BC", "1A 2B 2C 3AB 4AC 8B"
TWO_DEALS = {
    "matrio": [HANDS[:4], HANDS[4:]],
    "letter_grid": [[A, B], [B, A]],
    "conquest": [["AS KH", "2S", "3S", "4S"], ["QS", "JH", "10C", "4D"]],
}
NAMES = ["Ann", "Bob Lee", "Thad", "Jo"]


@pytest.fixture
def typed(tmp_path):
    def write(text):
        (tmp_path / "typed.txt").write_text(text, encoding="utf-8")
        return tmp_path / "typed.txt"

    return write


def hands_in(path, game):
    return [[" ".join(hand) for hand in next(iter(d.values()))] for d in load_deals(path, game)]


def hand_to_a_row(row, header="", between=""):
    def lay_out(deals):
        rows = [
            between
            + "".join(
                row.format(
                    deal=number,
                    seat=seat,
                    name=NAMES[seat],
                    hand=hand,
                    cells=hand.replace(" ", ","),
                    row=(number - 1) * len(deal) + seat + 1,
                )
                + "\n"
                for seat, hand in enumerate(deal)
            )
            for number, deal in enumerate(deals, 1)
        ]
        return header + "\n" + "".join(text.replace("%", str(n)) for n, text in enumerate(rows, 1))

    return lay_out


def deal_to_a_row(delimiter, title="Player {}", first=None, cell=str):
    def lay_out(deals):
        header = [title.format(seat, name=NAMES[seat]) for seat in range(len(deals[0]))]
        rows = [[first, *header], *([str(n), *map(cell, deal)] for n, deal in enumerate(deals, 1))]
        return "\n".join(delimiter.join(row[first is None :]) for row in rows[not title :])

    return lay_out


LAYOUTS = {
    "a blank line after every hand": hand_to_a_row("{hand}\n"),
    "and two after every deal": hand_to_a_row("{hand}\n", between="\n"),
    "headings": hand_to_a_row("{hand}", between="Deal #% (Friday, 12/25/2026 19:30)\n"),
    "markdown headings": hand_to_a_row("- {hand}", between="## Deal %\n"),
    "dates between deals": hand_to_a_row("{hand}", between="2026-12-2% 7pm\n"),
    "names without a colon": hand_to_a_row("{name} {hand}"),
    "names on their own lines": hand_to_a_row("{name}:\n{hand}"),
    "seats on their own lines": hand_to_a_row("Player {seat}\n{hand}"),
    "hash numbers": hand_to_a_row("#{row} {hand}"),
    "player column": hand_to_a_row("player_{seat},{hand}", "Player,Hand"),
    "no header": hand_to_a_row("{deal},{seat},{name},{hand}"),
    "code fence": hand_to_a_row("{seat},{hand}", "```csv\nSeat,Hand"),
    "odd names": hand_to_a_row("{name} {row};\t& N/A,{hand}", "Name,Hand"),
    "one title for all": hand_to_a_row("{hand}", "Game 7"),
    "row numbers": hand_to_a_row("{row}\t{hand}"),
    "hash column": hand_to_a_row("{row},{name},{hand}", "#,Name,Hand"),
    "notes": hand_to_a_row('{deal};{seat};"{cells}";"keep AS; #1"', "Deal;Seat;Cards;Notes"),
    "a card to a cell": hand_to_a_row("{name},{cells},,", "Name,Card 1,Card 2"),
    "markdown table": hand_to_a_row("| {name} | {hand} |", "| Player | Hand |\n|---|---|"),
    "a deal to a row": deal_to_a_row(","),
    "without a header": deal_to_a_row(";", title=""),
    "numbered": deal_to_a_row("\t", first="Deal"),
    "under names": deal_to_a_row(",", "{name}", first="Board"),
    "lined up with spaces": deal_to_a_row("    "),
    "quoted": deal_to_a_row(",", first="No.", cell=lambda hand: f'"{hand.replace(" ", ", ")}"'),
}


@pytest.mark.parametrize("game", TWO_DEALS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_layout_makes_no_difference(layout, game, typed):
    assert hands_in(typed(LAYOUTS[layout](TWO_DEALS[game])), game) == TWO_DEALS[game]


@pytest.mark.parametrize(
    "text",
    [
        "Deal 1\nArchitect AS KH\nSmith 2S\nMerovingian 3S\nZion 4S",
        "ace of spades and the king of hearts\ntwo of ♠\n3 spades\nFour Of Spades",
        "Ann: AS KH, Bob: 2S, Cy: 3S, Di: 4S",
        "Deal 1: AS KH | 2S | 3S | 4S",
        "Deal 1\nAS KH\n2S\n\n3S\n4S",
        "Jack's deals as they fell\nAS,KH\n2S\n3S\n4S",
        "North,,East,South,West\nAS,KH,2S,3S,4S",
        "AS KH\n# QS\n#9D was here\n2S\n#1 of many\n3S // 5S\n4S #2 KD",
    ],
)
def test_one_conquest_deal(text, typed):
    assert hands_in(typed(text), "conquest") == TWO_DEALS["conquest"][:1]


def test_cells_of_one_card_or_one_suit_are_one_hand(typed):
    text = "AS,2S,3S,4S\nKS QS,2D,2C,2H\n5S\n6S"
    assert hands_in(typed(text), "conquest") == [["AS 2S 3S 4S", "KS QS 2D 2C 2H", "5S", "6S"]]


def test_a_whole_pack_is_a_deal_wherever_blank_lines_fall(typed):
    text = "\n".join([*HANDS[:3], "", *HANDS[3:]])
    assert hands_in(typed(text), "matrio") == TWO_DEALS["matrio"]


@pytest.mark.parametrize(
    ("game", "text", "cause"),
    [
        ("letter_grid", f"Deal 1\n{A}\nDeal 2\n{B}\n{A}\nDeal 3\n{B}", "line 2: .* not 1"),
        ("letter_grid", f"{A}\n\n{B}\n{A}\n\n{B}", "line 1: .* not 1"),
        ("letter_grid", f"{A}\n# Deal 2\n{B}", "line 1: .* not 1"),
        ("letter_grid", f"Deal 1\n{A}\n{B}\n{A}\n{B}", "line 5: .* not 4"),
        ("letter_grid", f"Deal,Hand\n1,{A}\n2,{B}\n2,{A}\n3,{B}", "line 2: .* not 1"),
        ("letter_grid", f"1,{A}\n2,{B}\n2,{A}\n3,{B}\n4,{A}\n4,{B}", "line 1: .* not 1"),
        ("letter_grid", f"Ann: {A}\nAnn: {B}\nBob: {A}\nBob: {B}", "line 2: 'ann' seems to start"),
        ("letter_grid", f"{A},{B}\n{A},\n{B},", "line 2: .*one to a cell, not 1"),
        ("letter_grid", f"{A},{B},{A}\n{B}", "line 1: .*one to a cell, not 3"),
        ("letter_grid", f"Challenged,Challenger\n{A},{B}", "line 2: .*order of their seats"),
        ("letter_grid", f"{A}\n{B}\n{A}\n1A", "lines 3 to 4: .*has 1 cards"),
        ("letter_grid", f"Ann 6A 4B\nBob 1A 2B\n{A}\n{B}", "lines 1 to 2: .*has 2 cards"),
        ("letter_grid", f"Ann: 6A\nBob: 1A\n{A}\n{B}", "lines 1 to 2: .*has 1 cards"),
        ("letter_grid", f"Ann 6A\nBob 1A\n{A}\n{B}", "line 4: .* not 3"),
        ("conquest", "West,South,East,North\nAS,2S,3S,4S", "line 1: .*must go clockwise"),
        ("conquest", "North: AS\nSouth: 2S\nEast: 3S\nWest: 4S", "lines 1 to 4: .*clockwise"),
        (
            "conquest",
            "Zion AS\nSmith 2S\nMerovingian 3S\nArchitect 4S",
            "lines 1 to 4: .*factions=",
        ),
        ("conquest", "Smith,Zion,Architect,Merovingian\nAS,2S,3S,4S", "line 2: .*factions="),
        ("letter_grid", f"Deal,Ann,Bob\n1,{A},{B}\n#REF!,{B},{A}", "line 3: the cell '#REF!'"),
        ("letter_grid", f"Deal,Hand\n,{A}\n1,{B}\n2,{A}\n2,{B}", "line 2: check the Deal cell ''"),
        ("letter_grid", f"one,{A}\n1,{B}\n2,{A}\n2,{B}", "line 1: check the Deal cell 'one'"),
        ("letter_grid", f"Deal,Ann,Bob\n1,lost,lost\n2,{A},{B}", "line 2: Unknown card 'lost'"),
        ("letter_grid", f"1;{A};{B}\n#N/A;{B};{A}", "line 2: the cell '#N/A'"),
        ("conquest", "AS\n2S\n\n3S\n4S", "line 2: .* not 2"),
        ("conquest", "AS\n2S\n3S\n4S\n\nAS\n2S\n3S\nAS", "lines 6 to 9: .*repeat: AS"),
        ("conquest", "AS\nKZ 2S\n3S\n4S", "line 2: Unknown card 'KZ'"),
        ("conquest", "AS\n5 2S\n3S\n4S", "line 2: Unknown card '5'"),
        ("conquest", "Ann AS\nBob kz 2S\nCy 3S\nDi 4S", "line 2: Unknown card 'kz'"),
        ("conquest", "AS\n2S,KZ\n3S\n4S", "line 2: Unknown card 'KZ'"),
        ("conquest", "Ann v JD\nAS\n2S\n3S", "line 1: Unknown card .*// before a title"),
        ("conquest", "Ann AS KZ\nAS\n2S\n3S\n4S", "line 1: Unknown card 'KZ'"),
        ("conquest", "AS KH: 2S\n3S\n4S\n5S", "line 1: 'AS KH' has cards"),
        ("conquest", "Name,Hand\nAS,KH", "line 2: 'AS' is under 'name'"),
        ("conquest", "Ann,Bob,Cy,Di\nAS,2S,3S,4S", "line 2: .*one hand or a whole deal"),
        ("conquest", 'Ann,"AS\nKH"\n2S\n3S', "line 1: A quote is not closed"),
        ("matrio", "\n".join([*HANDS[:4], *HANDS[:3], HANDS[7]]), "lines 5 to 8: .*repeat"),
        ("matrio", "\n".join([*HANDS[:3], "", *HANDS[4:]]), "line 3: .* not 3"),
    ],
    ids=lambda value: value[:24],
)
def test_a_doubtful_deal_is_refused_by_its_line(game, text, cause, typed):
    with pytest.raises(InputError, match=f"typed.txt, {cause}"):
        load_deals(typed(text), game)


@pytest.mark.parametrize("cell", ["1O", "n/a", "7", "1.5"])
@pytest.mark.parametrize(
    ("game", "row"), [*(("matrio", row) for row in range(8)), ("letter_grid", 1)]
)
def test_a_bad_deal_cell_is_named_with_its_line(game, row, cell, typed):
    rows = [[str(number), hand] for number, deal in enumerate(TWO_DEALS[game], 1) for hand in deal]
    rows[row][0] = cell
    # Of two hands under two numbers, either may be the wrong one.
    line, cell = (2, "1") if (game, cell) == ("letter_grid", "7") else (row + 2, cell)
    with pytest.raises(InputError, match=f"line {line}: check the Deal cell '{cell}'"):
        load_deals(typed("\n".join(["Deal,Hand", *map(",".join, rows)])), game)


def test_hands_may_be_labelled_with_the_factions_that_the_options_give_the_seats(typed):
    file = typed("Zion: AS\nSmith: 2S\nMerovingian: 3S\nArchitect: 4S")
    options = {"factions": ["zion", "smith", "merovingian", "architect"]}
    assert load_deals(file, "conquest", options) == [{"hands": [["AS"], ["2S"], ["3S"], ["4S"]]}]


def test_deals_take_only_the_games_options():
    with pytest.raises(InputError, match=r"'encoder'. Choose from: lead_two_of_clubs, reward\.$"):
        load_deals(FIXTURES / "deals.txt", options={"encoder": "flat"})


def test_deals_of_one_shape_are_staged_once(typed, monkeypatch):
    resets, reset = [], GameEnv.reset
    monkeypatch.setattr(GameEnv, "reset", lambda *given: resets.append(reset(*given)))
    assert len(load_deals(typed("\n".join(HANDS * 50)))) == 100
    assert len(resets) == 1


def actions_in(path):
    return load_record(path).actions


@pytest.mark.parametrize(
    "style",
    [
        "#{} ",
        "#{}. ",
        "{}) ",
        "({}) ",
        "[{}] ",
        "{}: ",
        "{} - ",
        "{} ",
        "Move {} ",
        "Move #{}: ",
        "{}th ",
        "{}\ufe0f\u20e3 ",
        "{}.",
        "{},",
        "Turn {}, Ann: ",
        "{}. Ann plays ",
        "player_{} ",
        "19:3{} ",
    ],
)
def test_moves_may_be_numbered(style, typed):
    moves = "\n".join(style.format(number) + move for number, move in enumerate(MOVES, 1))
    assert actions_in(typed(DEAL + moves)) == " ".join(MOVES).split()


@pytest.mark.parametrize(
    "moves",
    [
        "KS ➡️ r3S\nX1 ⇒ r1S\n9🔶 => r1♦️",
        "King of spades on row 3 spades\njoker 1 to r1 spades\nnine of diamonds → r1D",
        "Move,Player,Card,Tray\n1,Ann,KS,r3S\n2,JD,X1,r1S\n3,Cy,9D,r1D\n4,,,",
        "1st KS r3S # not QS r1S\n# 2. X2 r1S\n2nd X1 r1S\n3rd 9D r1D #4 AD r2D is next",
    ],
)
def test_moves_may_be_spelled_in_many_ways(moves, typed):
    assert actions_in(typed(DEAL + moves)) == " ".join(MOVES).split()


@pytest.mark.parametrize("heart", ["❤️", "❤", "💙", " of hearts"])
def test_any_heart_is_a_heart(heart, typed):
    assert load_record(typed(re.sub("H", heart, DEAL))) == load_record(typed(DEAL))


@pytest.mark.parametrize(
    "title",
    ["12/25/2026", "19:30", "2026-12-25 7pm", "Dec 25, 7:30 PM", "Queen of Hearts", "3D club #2"],
)
def test_a_title_is_passed_over(title, typed):
    assert actions_in(typed(f"{title}\n{DEAL}KS r3S")) == ["KS", "r3S"]


def test_a_game_may_start_with_a_deal_in_one_row(typed):
    text = "North,East,South,West\n" + ",".join(DEAL.strip().split("\n")) + "\nKS,r3S"
    assert actions_in(typed(text)) == ["KS", "r3S"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("KS r3S\n" + DEAL, "line 1: the 4 hands must come first"),
        (DEAL.split("\n", 1)[1] + "KS r3S", "line 3: a deal needs 4 hands"),
        (DEAL + "# 1 KS r3S", "line 6: .*may be numbered or a comment"),
        (DEAL + "#1 KZ r3S", "line 6: Unknown action 'KZ'"),
        (DEAL + "#1 KS r3S #2 X1 r1S", "line 6: "),
        (DEAL + "KS r3S: a good move", "line 6: 'KS r3S' has cards"),
        (DEAL + "KS r3S:", "line 6: 'KS r3S' has cards"),
        (DEAL + "Moves 1 KS r3S X1 r1S", "line 6: A move is a card and a tray"),
        (DEAL + "KS r3S\nundo X1 r1S", "line 7: Unknown action 'undo'"),
        (DEAL + "KS r3S\njoker r1S", "line 7: Unknown action 'joker'"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_move_is_never_skipped(text, cause, typed):
    with pytest.raises(InputError, match=f"typed.txt, {cause}"):
        load_record(typed(text))
