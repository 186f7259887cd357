"""Pictures and words show what their viewer knows, all of it on the canvas."""

import json
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

import matrio_env
from matrio_env.core.scene import HEIGHT, WIDTH, Label
from matrio_env.drawing.pixels import bounds
from matrio_env.formats.narration import tell
from matrio_env.games import find_game
from matrio_env.games.matrio.text.notation import spoken
from tests.support import (
    dealt,
    every_game,
    every_short_variant,
    legal_names,
    playing,
    positions,
    take,
)
from tests.viewing.support import cards_in

DECK = [rank + suit for suit in "SDCH" for rank in ("A", *map(str, range(2, 11)), *"JQK")]
SQUARES = [file + rank for file in "abcdefgh" for rank in "12345678"]
KINDS = [
    f"{n}{letters}" for n in range(1, 10) for letters in ("A", "B", "C", "AB", "AC", "BC", "ABC")
]
# These have no place on the board, so the page makes buttons of them.
BUTTONS = {
    "labels",
    "sacrifice",
    "move",
    "peek",
    "pair",
    "trio",
    "revolution",
    "plan",
    "faction",
    "pass",
}
EXTREMES = {
    "every card in one hand": (
        "conquest",
        {"hands": [[], DECK, [], []], "discards": [], "active": 1, "phase": "mission"},
    ),
    "four armies on a corner": (
        "conquest",
        {"agents": [{"h8": 64}] * 4, "hands": [["QS"], ["6S"], ["QH"], ["6H"]], "phase": "combat"},
    ),
    "a stack of 64": (
        "conquest",
        {"agents": [{"a1": 64}, {"h8": 64}, {}, {}], "active": 0, "phase": "transport"},
    ),
    "every square shared, with all the dice": (
        "conquest",
        {
            "agents": [dict.fromkeys(SQUARES, 1)] * 4,
            "hands": [[], [], ["KS", "KD", "KC", "KH"], []],
            "active": 2,
            "phase": "transport",
            "rolls": [4, 5, 6],
            "manipulations": [6, 6],
        },
        *("KS", "KD", "KC", "KH", "from a1"),
    ),
    "inventories of 64": ("letter_grid", {"inventories": [[*KINDS, "9ABC"], ["1A"] * 64]}),
}


def scene(env, agent):
    return find_game(env.game).draw(env.view(agent))


def check_layout(env):
    for agent in (None, *env.possible_agents):
        drawn = scene(env, agent)
        shapes = {shape for layer in drawn.layers for shape in layer}
        for shape in shapes | {at for _, at in drawn.targets}:
            left, top, right, bottom = bounds(shape)
            assert 0 <= left <= right <= WIDTH and 0 <= top <= bottom <= HEIGHT, shape
            assert not isinstance(shape, Label) or shape.text.isascii()
    if env.view()["to_move"] is None:
        return
    actions, legal = find_game(env.game).actions, legal_names(env)
    targets = scene(env, env.agent_selection).targets
    assert all(actions.find(name) is not None for name, _ in targets)
    live = [(name, at) for name, at in targets if name in legal]
    for name in legal - dict(live).keys():
        assert actions.block_of(actions.parse(name)) in BUTTONS, name
    for name, at in live:
        x, y = at.x + at.width / 2, at.y + at.height / 2
        under = {n for n, box in live if 0 < x - box.x < box.width and 0 < y - box.y < box.height}
        assert under == {name} and min(at.width, at.height) >= 12


@every_short_variant
def test_shapes_stay_on_the_canvas_and_every_legal_action_can_be_clicked(game, options):
    for env in positions(dealt(game, 4, **options), 20):
        check_layout(env)


@pytest.mark.parametrize("name", EXTREMES)
def test_so_they_do_in_extreme_positions(name):
    game, position, *picks = EXTREMES[name]
    env = dealt(game, 0, position)
    take(env, *picks)
    assert env.picture().to_array().shape == (HEIGHT, WIDTH, 3)
    for _ in zip(range(8), playing(env), strict=False):
        check_layout(env)


@every_short_variant
def test_a_players_picture_is_unchanged_under_resample_hidden(game, options):
    spectator_can_tell = False
    for seed, env in enumerate(positions(dealt(game, 1, **options), 6)):
        for agent in {env.agent_selection, env.agents[seed % len(env.agents)]}:
            other = env.resample_hidden(agent, seed)
            real, redrawn = env.picture(agent), other.picture(agent)
            assert redrawn.to_svg() == real.to_svg()
            assert np.array_equal(redrawn.to_array(), real.to_array())
            assert scene(other, agent).targets == scene(env, agent).targets
            spectator_can_tell |= other.picture().to_svg() != env.picture().to_svg()
    assert spectator_can_tell


def check_words(env, agent, seed=0):
    """How many picks looked to `agent` like another pick. Their words must be the same."""
    game, words_for, picks_for = find_game(env.game), {}, {}
    for world in (env, env.resample_hidden(agent, seed)):
        for action in world.legal_actions()[-8:]:
            after, name = world.clone(), world.action_name(action)
            after.step(action)
            words = tell(game, world.view(agent), name, after.view(agent))
            seen = json.dumps(after.view(agent))
            assert words_for.setdefault(seen, words) == words
            picks_for.setdefault(seen, set()).add(name)
            assert words or scene(after, agent).layers == scene(env, agent).layers
    return sum(len(picks) - 1 for picks in picks_for.values())


@pytest.mark.parametrize("game", ["matrio", "letter_grid"])
def test_words_do_not_tell_apart_picks_that_look_the_same(game):
    hidden = 0
    for seed, env in enumerate(positions(dealt(game, 2), 20)):
        if (mover := env.view()["to_move"]) is not None:
            hidden += check_words(env, env.possible_agents[mover - 1], seed)
    assert hidden


def test_nor_do_they_tell_of_a_set_being_picked_or_the_card_that_zion_keeps():
    position = {"hands": [[], [], [], ["5S", "5D", "5C", "9H"]], "active": 3, "phase": "mission"}
    env = dealt("conquest", 0, position)
    for name in ("trio", "5S", "5D"):
        assert check_words(env, "player_0")
        take(env, name)
    take(env, "5C")
    before, kept = env.view("player_0"), env.view()["offered"][0]
    take(env, kept)
    words = tell(find_game("conquest"), before, kept, env.view("player_0"))
    assert words == "player_3 keeps one of two cards."


def test_letter_grid_shows_how_a_round_ended_until_the_new_decks_are_chosen():
    env = dealt("letter_grid", rounds=2)
    next(action for action in playing(env) if env.view()["round"] == 2)
    picture = env.picture("player_0").to_svg()
    assert picture.count(": scores ") == 3
    assert "round 1 of 2, as it ended" in picture and "player_0 (you), rows" in picture
    next(action for action in playing(env) if env.view()["phase"] == "labels")
    assert ": scores " not in env.picture("player_0").to_svg()


def test_render_agent_keeps_a_picture_to_that_players_cards():
    env = matrio_env.make("matrio", render_agent="player_2")
    env.reset(seed=0)
    assert cards_in(env._repr_svg_()) == set(map(spoken, env.view()["hands"][2]))


@every_game
def test_a_picture_saves_as_svg_and_png(game, tmp_path):
    picture = dealt(game).picture()
    for name in ("board.svg", "board.png"):
        picture.save(tmp_path / name)
    assert ElementTree.parse(tmp_path / "board.svg").getroot().get("width") == str(WIDTH)
    with Image.open(tmp_path / "board.png") as image:
        assert np.array_equal(image, picture.to_array())
    with pytest.raises(matrio_env.InputError, match="picture format"):
        picture.save(tmp_path / "board.jpg")
