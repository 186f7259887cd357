"""`matrio play` in the terminal."""

import io
import re
import subprocess
import sys

import pytest

from matrio_env import load_record
from matrio_env.cli import main
from matrio_env.viewing.human_game import HumanGame
from tests.support import every_game, short

QUICK = ("--seed", "1", "--hints", "heuristic")


@pytest.fixture
def typed(monkeypatch, capsys, tmp_path):
    """Runs the command, and gives the opening text and the answer to each line."""
    monkeypatch.chdir(tmp_path)

    def run(game, lines, *flags):
        monkeypatch.setattr(sys, "stdin", io.StringIO("".join(f"{line}\n" for line in lines)))
        assert main(["play", game, *QUICK, *flags]) == 0
        return re.split(r"^> ", capsys.readouterr().out, flags=re.MULTILINE)

    return run


def first_legal_picks(human_game):
    picks = []
    while not human_game.is_over:
        picks.append(human_game.legal_names()[0])
        human_game.pick(picks[-1])
    return picks


@every_game
def test_a_whole_game_is_played_and_saved(game, typed, tmp_path):
    human_game = HumanGame(game, seat=1, seed=1, options=short(game))
    options = [f"--option={name}={value}" for name, value in short(game).items()]
    answers = typed(game, first_legal_picks(human_game), "--seat", "1", *options)
    assert "Game over" in answers[-1]
    (path,) = tmp_path.glob(f"{game}-*.json")
    assert load_record(path) == human_game.record()


def test_help_hints_and_undo(typed, tmp_path):
    lines = ["help", ",", "rules", "moves", "hint", "undo", "board", "quit", "help"]
    _, help_, blank, rules, moves, hint, undo, board, end = typed("matrio", lines)
    assert "undo" in help_ and blank == help_ and "dot product" in " ".join(rules.split())
    card = re.match(r"Hint: (\w+)", hint)[1]
    assert card in moves.strip().split(", ")
    assert "no move of yours" in undo and not end
    assert not list(tmp_path.iterdir())

    _, picked, undone, _ = typed("matrio", [card, "undo"])
    assert f"placing {card}" in picked
    assert undone == board


def test_a_mistake_gets_its_reason_and_changes_nothing(typed):
    hands = HumanGame("matrio", seed=1)._env.view()["hands"]
    own = next(card for card in hands[0] if card.endswith("S"))
    lines = ["board", hands[1][0], "r1S", f"{own} r1H", f"{own} r9", "\x1b[2J", "board"]
    _, before, *refusals, after, _ = typed("matrio", lines)
    reasons = ["is not in the hand", "before a tray", "spades tray", "'r9' is not a pick", "x1b"]
    for refusal, reason in zip(refusals, reasons, strict=True):
        assert reason in refusal and refusal.count("\n") == 1
    assert after == before


def test_a_move_may_be_typed_in_many_ways(typed):
    human_game = HumanGame("matrio", seed=1)
    card = next(card for card in human_game.legal_names() if card.endswith("S"))
    human_game.pick(card)
    tray, rank = human_game.legal_names()[0], card[:-1]
    for line in (f"{card} {tray}", f"{card}{tray}".lower(), f"{rank} ♠, {tray[:2]} s"):
        assert f"player_0 plays {card} on {tray}" in typed("matrio", [line])[1]


def test_conquest_takes_last_words_and_keeps_numbers_apart(typed):
    for line in (
        "a1 a1 a4 3 1 pass",
        "recruit a1; from a1 to a4 move 3 drop 1 pass",
        "a1 a1 a4 3 drop on a2, drop no more",
        "a1 a1 a4 3 a2",
    ):
        answer = typed("conquest", [line])[1]
        assert "moves 3 agents from a1 to a4" in answer and "drops 1 agent on a2" in answer


def test_an_unfinished_game_is_saved_if_a_file_was_named(typed):
    typed("conquest", ["a1"], "--out", "part.json")
    assert load_record("part.json").actions[-1] == "recruit a1"


def always_the_first_action(*seen):
    return 0


def test_a_failing_opponent_does_not_show_its_cards(typed):
    human_game = HumanGame("letter_grid", seed=1)
    deck = " ".join(human_game.view["reserves"][0][:6])
    flags = ("--against", f"{__name__}:always_the_first_action")
    _, failure, board, _ = typed("letter_grid", [deck, "board"], *flags)
    assert "failed with IllegalActionError" in failure and "Legal" not in failure
    assert "hand: 0 cards" in board


def test_the_command_with_its_default_hints(tmp_path):
    command = [sys.executable, "-m", "matrio_env", "play", "letter_grid"]
    result = subprocess.run(command, input=b"hint\n", capture_output=True, cwd=tmp_path, check=True)
    assert re.search(rb"Hint: \w+ \(\d+\.\d%\)", result.stdout)
