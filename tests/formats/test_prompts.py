"""A prompt holds what its seat knows and no more. A reply is read as it was meant, or refused."""

import itertools
import re

import numpy as np
import pytest

from matrio_env import InputError
from matrio_env.formats.narration import is_mid_move
from matrio_env.formats.prompts import prompt_of, read_reply, rules_of
from matrio_env.formats.typed.moves import first_move, forced_move, legal_moves
from matrio_env.games.variant import Variant
from tests.support import dealt, every_short_variant, playing


def move_starts(game, seed=0, style="random", **options):
    env = dealt(game, seed, **options)
    for action in playing(env, style, seed=seed):
        if action is not None and not is_mid_move(env):
            yield env


def listed_in(prompt):
    """The moves that the prompt's lines stand for."""
    lines = prompt.partition("\nLegal moves")[2].partition("\n\n")[0].splitlines()[1:]
    choices = ([each.strip("{}").split() for each in re.findall(r"{.*?}|\S+", x)] for x in lines)
    return {" ".join(words) for line in choices for words in itertools.product(*line)}


@every_short_variant
def test_every_listed_move_is_read_back_and_nothing_hidden_shows(game, options):
    for number, env in enumerate(itertools.islice(move_starts(game, **options), 0, 120, 3)):
        rules, states = env.variant.game, env.raw_states()
        prompt, moves = prompt_of(env.variant, states), legal_moves(rules, states)
        assert prompt.isascii() and rules_of(env.variant) in prompt
        assert listed_in(prompt) == moves.keys() or "more lines" in prompt
        assert {picks[0] for picks in moves.values()} <= set(env.legal_actions())
        name, picks = list(moves.items())[number % len(moves)]
        assert read_reply(rules, states, f"Hmm.\nMOVE: {name}") == picks
        assert first_move(rules, states, [*picks, 0]) == (name, len(picks))
        assert forced_move(rules, states) in ((), picks)
        for seat, agent in enumerate(env.possible_agents):
            twin = env.resample_hidden(agent, number).raw_states()
            assert prompt_of(env.variant, twin, seat) == prompt_of(env.variant, states, seat)


def test_matrios_prompt_has_the_history_the_covered_cards_and_true_cells():
    *_, env = itertools.islice(move_starts("matrio"), 45)
    prompt, view = prompt_of(env.variant, env.raw_states()), env.view(env.agent_selection)
    assert len(re.findall(r"p\d \S+ [rc]\d[SDCH]", prompt)) == 44
    assert (
        f"Covered cards: {' '.join(view['covered'])}".replace("X1", "joker").replace("X2", "joker")
        in prompt
    )
    for (row, column), score in np.ndenumerate(view["cells"]):
        assert f"r{row + 1}c{column + 1} = {score}, player_{view['owners'][row][column]}" in prompt


def test_conquests_prompt_lists_every_discard():
    env = next(each for each in move_starts("conquest") if len(each.view()["discards"]) > 18)
    assert " ".join(env.view()["discards"]) in prompt_of(env.variant, env.raw_states())


@pytest.mark.parametrize(
    ("game", "option", "words"),
    [
        ("matrio", {"lead_two_of_clubs": True}, "must be 2C"),
        ("matrio", {"reward": "score"}, "margin"),
        ("letter_grid", {"rounds": 7}, "match: 7"),
        ("letter_grid", {"first": "challenger"}, "challenger places first"),
        ("conquest", {"max_cycles": 9}, "9 rounds"),
        ("conquest", {"architect_plans_ahead": True}, "Architect plans ahead"),
    ],
)
def test_the_rules_are_those_in_force(game, option, words):
    assert words in rules_of(Variant(game, option)) and words not in rules_of(Variant(game, {}))


def read(env, reply):
    return [env.action_name(pick) for pick in read_reply(env.variant.game, env.raw_states(), reply)]


@pytest.mark.parametrize(
    "reply",
    [
        "MOVE: 2C r1C",
        "2C r1C",
        "move:2c R1c",
        "**MOVE:** `2♣ r1♣`.",
        "### Final move: **2 C, r1 C**\n\nGood luck!",
        "MOVE:\n```\n2C r1C\n```",
        "MOVE: 2♣ → r1♣",
        "MOVE: two of clubs to row 1 clubs",
        "MOVE: <play 2C on r1C>",
        "MOVE: 2C r2C\nNo, wait.\r\nMOVE: 2C r1C\r\n",
        "I lead it. MOVE: 2C r1C",
        "<think>MOVE: 2C r2C</think>\n_MOVE_: 2C r1C",
        "MOVE: 2C r1C\nThe next best move: 2C r2C",
    ],
)
def test_the_final_answer_is_read_however_it_is_dressed(reply):
    assert read(dealt("matrio"), reply) == ["2C", "r1C"]


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (" \n", "empty"),
        ("<think>MOVE: 2C r1C</think>", "empty"),
        ("I could play 2C r1C or 2C r2C here.", "no line"),
        ("MOVE: 2C", "not finished"),
        ("MOVE: 2C r1S", "must go on an empty clubs tray"),
        ("MOVE: 2C r1C or 2C r2C", "Give one move"),
        ("MOVE: 2C r1C\nMOVE: resign", "'resign' is not part of a legal move"),
        ("MOVE: r1C", "a card must be picked"),
    ],
)
def test_a_move_is_never_guessed(reply, reason):
    with pytest.raises(InputError, match=reason):
        read(dealt("matrio"), reply)


def test_a_conquest_move_may_drop_agents_and_need_not_say_that_it_is_done():
    env = dealt("conquest", 4)
    env.step(env.parse_action("recruit a1"))
    march = ["from a1", "to d4", "move 3"]
    assert read(env, "MOVE: from a1 to d4 move 3") == [*march, "pass"]
    assert read(env, "MOVE: from a1 to d4 move 3 drop on b2") == [*march, "drop 1", "pass"]
    assert read(env, "MOVE: from a1 to d4 move 3 drop on b2 b2") == [*march, "drop 1", "drop 1"]
    with pytest.raises(InputError, match=r"'drop on g7' .* between a1 and d4"):
        read(env, "MOVE: from a1 to d4 move 3 drop on g7")
    with pytest.raises(InputError, match="how many"):
        read(env, "MOVE: from a1 to d4")
