"""What a person does on the pages, written once for Chromium and Firefox, at both window sizes.

Each scenario takes a `Window`, and a folder for files.
"""

import json
import threading
import time
from contextlib import contextmanager

from matrio_env.formats.records import GameRecord
from matrio_env.viewing import save_replay
from matrio_env.viewing.human_game import HumanGame
from tests.support import dealt
from tests.viewing.support import recorded, serving

SIZES = {"laptop": (1366, 650), "phone": (390, 844)}
SCENARIOS = []
scenario = lambda function: SCENARIOS.append(function) or function  # noqa: E731
TINY = "letter_grid_tiny"
_BOX = """(() => {
  const all = [...document.querySelectorAll(%s)];
  const found = all.filter((each) => each.getClientRects().length).at(%d);
  %s
  const { left, top, right, bottom } = found.getBoundingClientRect();
  return [left, top, right, bottom];
})()"""


class Window:
    """A browser writes `open`, `value`, `click_at` and `hold`."""

    def wait_for(self, expression):
        deadline = time.monotonic() + 120
        while not self.value(f"Boolean({expression})"):
            assert time.monotonic() < deadline, expression
            time.sleep(0.02)

    def text(self, selector):
        return self.value(f"document.querySelector({json.dumps(selector)}).textContent")

    def box(self, selector, index=0, before=""):
        return self.value(_BOX % (json.dumps(selector), index, before))

    def middle(self, selector, index=0):
        left, top, right, bottom = self.box(
            selector, index, "found.scrollIntoView({ block: 'nearest' });"
        )
        return (left + right) / 2, (top + bottom) / 2

    def click(self, selector, index=0, times=1):
        self.click_at(*self.middle(selector, index), times)

    def choose(self, *actions):
        for action in actions:
            self.click(f"[data-action='{action}']", -1)
            self.settle()

    def click_picture(self, x, y):
        """At a point of the drawing, wherever the page shows it."""
        self.click_at(*self.value(f"""(() => {{
          const shown = pictures().filter((each) => each.getClientRects().length);
          const svg = shown.find((each) => contains(each, [0, {x}, {y}, 0, 0]));
          const where = () => new DOMPoint({x}, {y}).matrixTransform(svg.getScreenCTM());
          if (isNarrow()) scrollBy(0, where().y - 200);
          return [where().x, where().y];
        }})()"""), 1)  # fmt: skip
        self.settle()

    def settle(self):
        self.wait_for("document.body.dataset.busy === 'false' || void (byId('skip').onclick?.())")

    def is_in_sight(self, selector):
        """Whether its top and its bottom are in the window, with nothing over or round them."""
        left, top, right, bottom = self.box(selector)
        wanted = json.dumps(selector)
        return all(
            self.value(
                f"Boolean(document.elementFromPoint({(left + right) / 2}, {y})?.closest({wanted}))"
            )
            for y in (top + 2, bottom - 2)
        )


@contextmanager
def playing(window, human_game, **settings):
    with serving(human_game, **settings) as address:
        window.open(address)
        window.settle()
        yield human_game


def staged(position, seat=0):
    human_game = HumanGame("conquest", seat=seat, seed=1, adviser="heuristic")
    human_game._env = dealt("conquest", 0, position)
    return human_game


def with_picks_left(human_game, picks):
    """The tiny game, in which `player_0` makes five picks and then gets the last reply."""
    for _ in range(5 - picks):
        human_game.pick(human_game.legal_names()[0])
    return human_game


def watching(window, record, folder, fragment="", **settings):
    path = folder / f"{time.monotonic_ns()}.html"
    save_replay(record, path, **settings)
    window.open(f"{path.as_uri()}#{fragment}")
    window.wait_for("document.querySelector('#log .now')")


@scenario
def skipping_never_moves_or_starts_a_game(window, folder):
    with playing(window, with_picks_left(HumanGame(TINY, seed=1), 1)) as game:
        skip = window.middle("#skip")
        window.click(".target")
        window.wait_for("skip || state.over")
        window.click_at(*skip, 2)
        window.settle()
        window.click_at(*skip, 1)
        window.hold("Enter")
        assert window.value("state.turn") == 1 and game.is_over
        assert window.text("#prompt") == game.prompt and window.is_in_sight("#prompt")
    with playing(window, HumanGame("conquest", seed=38)) as game:
        window.click_at(*skip, 1)
        assert not game.has_moved and window.text("#choices") == "play no card"
        window.choose("pass")
        window.click_at(*skip, 2)
        assert window.text("#prompt").startswith("You are out.")


@scenario
def one_gesture_is_one_action(window, folder):
    with playing(window, HumanGame("letter_grid", seed=1)) as game:
        window.hold("Enter")
        window.settle()
        assert len(game.record().actions) == 1
        for _ in range(2):
            window.click(".target", times=2)
            window.settle()
        window.click("#undo", times=2)
        window.settle()
        assert len(game.record().actions) == 2


@scenario
def every_click_on_the_picture_gets_an_answer(window, folder):
    def reason_at(x, y):
        before = game.view
        window.value("say('')")
        window.click_picture(x, y)
        assert game.view == before and window.is_in_sight("#message")
        return window.text("#message")

    agents, f6 = [{"a1": 4}, {"h8": 9}, {}, {}], (397, 217)
    position = {"agents": agents, "active": 0, "discards": ["2C", "3C"]}
    with playing(window, staged(position | {"phase": "transport", "rolls": [3, 1]})) as game:
        window.choose("from a1", "to d4")
        assert "how many" in reason_at(*f6)
        window.choose("move 3")
        assert "passes through" in reason_at(*f6)
        assert "cancel the move" in reason_at(67, 547)
        window.click("#choices button", -1)
        assert window.text("#choices") == "drop no more"
    with playing(window, staged(position | {"phase": "mission"})) as game:
        assert "time to draw" in reason_at(*f6)
        assert "top card of the deck" in reason_at(764, 517)
        assert "top discard" in reason_at(725, 571)
        assert game.prompt in reason_at(760, 27)
    game = HumanGame("letter_grid", seed=1)
    while game.view["phase"] != "card":
        game.pick(game.legal_names()[0])
    with playing(window, game):
        assert "not in your deck" in reason_at(600, 205)
        window.choose(card := game.legal_names()[0])
        window.click(f".swap[data-action='{card}']")
        assert f"already chosen {card}" in window.text("#message")


@scenario
def a_knock_out_is_shown_and_the_rest_may_be_watched(window, folder):
    agents = [{"a1": 1}, {"a4": 30}, {"h8": 30}, {"h1": 30}]
    position = {"agents": agents, "active": 0, "phase": "transport", "rolls": [3]}
    for choice in (0, 1):
        with playing(window, staged(position)) as game:
            window.choose("from a1", "to a4")
            while not game.is_over:
                window.choose("pass")
            assert window.text("#prompt").startswith("You are out.") and window.is_in_sight(
                "#prompt"
            )
            assert "player_0 loses 1 agent on a4" in window.text("#prompt")
            shown = window.value("byId('log').children.length")
            window.wait_for("isNarrow() || log.scrollTop + log.clientHeight > log.scrollHeight - 2")
            assert "player_0 is out" in game.log[shown - 1] and len(game.log) > shown + 50
            window.click("#choices button", choice)
            if choice == 0:
                window.wait_for(f"byId('log').children.length === {shown + 1}")
                # As if the frames that came with the answer had run out.
                window.value("void (state.frames = [])")
                window.wait_for(f"byId('log').children.length === {shown + 3}")
            window.settle()
            assert window.text("#prompt").startswith("You lose.")


@scenario
def the_board_and_the_controls_stay_in_sight(window, folder):
    with playing(window, HumanGame("matrio", seed=1)) as game:
        window.choose(game.legal_names()[-1])
        window.value("scrollTo(0, 300)")
        window.click(".target", -1)
        window.wait_for("skip")
        assert window.is_in_sight("#board > svg, #panes > svg") and window.is_in_sight("#skip")
    stacks = {f"{file}{rank}": 1 for file in "bcde" for rank in "2345"}
    position = {"agents": [{"a1": 3}, {}, {}, stacks], "active": 3, "phase": "mission"}
    with playing(window, staged(position, seat=3)):
        window.choose("sacrifice e5")
        window.click(".target")
        window.settle()
        window.click("#hint")
        window.wait_for("byId('message').textContent.startsWith('Hint')")
        assert all(map(window.is_in_sight, ("#prompt", "#message", "#hint", "#undo")))
    with playing(window, HumanGame("conquest", seed=1, options={"factions": "pick"})):
        assert window.is_in_sight("#choices small") and "may" in window.text("#choices")


@scenario
def a_tab_keeps_its_own_game_after_another_begins_the_next(window, folder):
    with playing(window, with_picks_left(HumanGame(TINY, seed=1), 0)) as game:
        record, links = game.record(), window.value("[byId('record').href, byId('replay').href]")
        window.click("#again")
        window.wait_for("state.turn")
        window.settle()
        window.value(
            f"void fetch('{links[0]}').then((r) => r.text()).then((t) => (document.title = t))"
        )
        window.wait_for("document.title.startsWith('{')")
        assert json.loads(window.value("document.title")) == record.to_dict()
        window.open(links[1].replace("game=0", "game=1"))
        assert window.text("body").startswith("That shows hidden cards")
        window.open(links[1])
        window.wait_for("document.querySelector('#log .now')")


@scenario
def failures_are_told_and_lose_nothing(window, folder):
    def failing(observation, mask):
        raise KeyError("secret")

    def full_disk():
        raise OSError(28, "No space left on device")

    with playing(window, HumanGame(TINY, failing, seed=1)) as game:
        window.click("#choices button")
        window.wait_for("byId('message').className === 'error'")
        assert "failed with KeyError, so the game is as it was" in window.text("#message")
        assert not game.has_moved and window.value("byId('choices').children.length") == 6
    with playing(window, with_picks_left(HumanGame(TINY, seed=1), 1), on_finish=full_disk):
        window.click(".target")
        window.settle()
        assert "could not be saved: No space" in window.text("#message.error")
        assert window.is_in_sight("#message") and window.is_in_sight("#record")


@scenario
def a_move_does_not_wait_for_a_slow_hint(window, folder):
    may_answer = threading.Event()

    def slow(observation, mask):
        may_answer.wait(120)
        return mask.argmax()

    with playing(window, HumanGame(TINY, seed=1, adviser=slow)) as game:
        try:
            window.click("#hint")
            window.click("#choices button")
            window.settle()
            assert game.has_moved and window.value("hintFor") == 0
        finally:
            may_answer.set()
        window.wait_for("hintFor === null")
        assert not window.text("#message") and not window.value(
            "document.querySelectorAll('.hinted').length"
        )


@scenario
def a_tie_is_shared(window, folder):
    games = (with_picks_left(HumanGame(TINY, "random", seed=seed), 0) for seed in range(99))
    with playing(window, next(each for each in games if len(each.view["winners"]) == 2)):
        assert window.text("#prompt").startswith("You share the win. Both scored")


@scenario
def a_replays_controls_stay_put_and_every_step_has_its_words(window, folder):
    record = recorded("matrio")
    watching(window, record, folder, "step=60", policy="pretrained")
    place, captions = window.middle("#forward"), []
    for step in range(61, 73):
        window.click_at(*place, 1)
        assert window.middle("#forward") == place and window.text("#step").startswith(f"{step} /")
        captions.append(window.text("#prompt"))
        in_sight = ["#board > svg, #panes > svg", "#prompt", "#opinion .note"]
        in_sight += [] if window.value("isNarrow()") else ["#log .now", "#advice", "#charts"]
        assert all(map(window.is_in_sight, in_sight))
    assert all(
        record.actions[60 + at] in each or "joker" in each for at, each in enumerate(captions)
    )
    assert all(" chooses: " in each for each in captions[::2])
    assert window.value("byId('log').clientHeight") >= 9 * 21


@scenario
def a_long_replay_lists_every_move_and_jumps_to_fights(window, folder):
    watching(window, recorded("conquest", 4, max_cycles=12), folder)
    assert window.value("last") > 250 and "player_1 wins" in window.text("#log li:last-child")
    window.click("#jumps button")
    first = window.value("step")
    assert "Fight on" in window.text("#prompt")
    window.click("#jumps button")
    assert "Fight on" in window.text("#prompt") and window.value("step") > first
    window.click("#jumps button", -1)
    assert "is out" in window.text("#prompt")
    window.value("goTo(last)")
    window.click("#jumps button", -1)
    assert window.text("#message") == "There is no later knock-out."


@scenario
def a_players_view_does_not_tell_how_long_the_game_is(window, folder):
    whole = recorded("matrio")
    *_, env = zip(range(41), whole.steps(), strict=False)
    shown = []
    for record in (whole, GameRecord.of(env[1])):
        watching(window, record, folder, "step=30&view=player_1")
        shown.append(
            window.value(
                "document.body.innerText + byId('tools').innerHTML + byId('chart').innerHTML"
            )
        )
    assert shown[0] == shown[1]
    assert window.value("[0.9983, 0.0017, 1, 0.5].map(percent)") == [
        "99.83%",
        "0.17%",
        "100%",
        "50%",
    ]


@scenario
def a_record_that_stops_early_says_how(window, folder):
    env = dealt(TINY, 0)
    env.step(env.legal_actions()[0])
    watching(window, GameRecord.of(env), folder, "step=9")
    assert window.text("#message") == "The record ends here, before the game does."
    env.forfeit()
    watching(window, GameRecord.of(env), folder, "step=9", policy="heuristic")
    assert window.text("#prompt") == "player_1 forfeits; player_0 wins." and not window.text(
        "#message"
    )
