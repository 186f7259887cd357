"""The replay page, in headless Chromium."""

import re
from itertools import islice

import pytest

from matrio_env import load_record
from matrio_env.baselines import ChatPolicy, evaluate, load_policy
from matrio_env.viewing import save_replay
from tests.policies.test_chat import TINY, first_listed
from tests.viewing.browsing import PHONE, check_fits_a_phone, chromium, lines, opened
from tests.viewing.support import MARKUP, cards_in, recorded

pytestmark = pytest.mark.extra

playwright = pytest.importorskip("playwright.sync_api")


@pytest.fixture(scope="module")
def browser():
    with chromium(playwright) as launched:
        yield launched


def address_of(record, folder, policy=None, name="game.html"):
    save_replay(record, folder / name, policy)
    return (folder / name).as_uri()


def last_stretch(page, chart, seat):
    """The (width, height) of a line's last level, and where it ends."""
    path = page.get_attribute(f"#{chart} [data-seat='{seat}']", "d")
    xs, ys = (re.findall(pattern, path) for pattern in (r"[MH]([\d.]+)", r"[ V]([\d.]+)"))
    return float(xs[-1]) - float(xs[-2]), -float(ys[-1]), float(xs[-1])


def test_stepping_through_a_replay(browser, tmp_path):
    record = recorded("matrio", players=[MARKUP, "b", "c", "d"])
    save_replay(record, tmp_path / "game.html", "pretrained")
    pictures = [
        {agent: cards_in(env.picture(agent).to_svg()) for agent in (None, *env.possible_agents)}
        for env in record.steps()
    ]
    last, starter = len(record.actions), next(record.steps()).agent_selection
    with opened(browser, (tmp_path / "game.html").as_uri()) as page:

        def check(step, agent=None):
            assert page.inner_text("#step") == (str(step) if agent else f"{step} / {last}")
            assert cards_in(page.inner_html("#layers")) == pictures[step][agent]

        page.wait_for_selector("#log li")
        check(0)
        assert MARKUP in page.inner_text("#players") and not page.locator("img").count()
        for key, step in [
            *(("ArrowRight", 1), ("ArrowRight", 2), ("ArrowLeft", 1), ("PageDown", 6)),
            *(("End", last), ("ArrowRight", last), ("Home", 0), ("ArrowLeft", 0)),
        ]:
            page.keyboard.press(key)
            check(step)

        other = next(agent for agent in pictures[0] if agent not in (None, starter))
        page.select_option("#viewer", other)
        check(0, other)
        page.keyboard.press("ArrowRight")
        check(2, other)
        assert not page.locator("#opinion li").count()
        assert f"plays {record.actions[0]} on {record.actions[1]}" in page.inner_text("#log .now")

        page.select_option("#viewer", "player_3")
        page.keyboard.press("v")
        page.locator("#scrub").fill("40")
        check(40)
        page.click("#log [data-step='38']")
        check(38)
        page.locator("#scrub").fill(str(last - 1))
        page.keyboard.press("Space")
        page.wait_for_selector(f"#log .now[data-step='{last}']")
        assert page.inner_text("#run") == "Play"
        scores = page.locator("#players b").all_text_contents()
        assert scores == [
            str("out" if each is None else each) for each in record.replay().view()["totals"]
        ]


def test_a_players_view_shows_nothing_of_the_future(browser, tmp_path):
    record = recorded("matrio")
    address = address_of(record, tmp_path, "pretrained")
    with opened(browser, f"{address}#step=60&view=player_2") as page:
        page.wait_for_selector("#log li")
        assert len(lines(page)) == 31 and not page.locator("#log .later").count()
        assert page.locator("#win-probabilities [data-seat]").count() == 1
        shown = [page.inner_html(part) for part in ("aside", "#charts")]
        # With another future, the view is the same.
        page.evaluate("""for (let at = 61; at <= last; at++) {
            replay.scores[at].fill(999); replay.win_probabilities[at].fill(1);
            replay.tracks[3].words[at] = 0;
        } watch(3)""")
        assert [page.inner_html(part) for part in ("aside", "#charts")] == shown
        page.select_option("#viewer", "spectator")
        assert "999" in page.text_content("#chart") and page.locator("#log .later").count()


def test_a_seats_page_has_one_view_and_opinions_of_its_own_moves(browser, tmp_path):
    record = recorded("letter_grid")
    save_replay(record, tmp_path / "game.html", "pretrained", seat=1)
    with opened(browser, f"{(tmp_path / 'game.html').as_uri()}#view=spectator") as page:
        page.wait_for_selector("#log li")
        page.keyboard.press("v")
        assert page.locator("#viewer option").all_inner_texts() == ["player_1"]
        judged = []
        while "Game over" not in page.inner_text("#prompt"):
            page.keyboard.press("ArrowRight")
            picks, told = page.locator("#opinion .pick").all_inner_texts(), lines(page)[-1]
            if told.startswith("player_1 puts"):
                judged.append([pick.partition(":")[0] for pick in picks])
                assert told.startswith("player_1 puts {} on {}.".format(*judged[-1]))
            elif picks:
                assert page.inner_text("#adviser").endswith("player_1's move")
        assert len(judged) >= 4 and page.locator("#win-probabilities [data-seat]").count() == 1


def test_the_chart_ends_with_the_winner_on_top_and_drops_those_who_are_out(browser, tmp_path):
    records = (recorded("matrio", seed) for seed in range(50))
    record = next(each for each in records if each.replay().view()["out"])
    view = record.replay().view()
    with opened(browser, address_of(record, tmp_path, "pretrained")) as page:
        page.wait_for_selector("#log li")
        assert page.inner_text("#score-name") == "Totals"
        for chart, seats in (
            ("chart", set(range(4)) - set(view["out"])),
            ("win-probabilities", range(4)),
        ):
            ends = {seat: last_stretch(page, chart, seat) for seat in seats}
            assert max(ends, key=lambda seat: ends[seat][1]) == view["winners"][0]
            assert all(width >= 10 and end == 312 for width, _, end in ends.values())
        assert last_stretch(page, "chart", view["out"][0])[2] < 290


def test_a_click_on_a_move_shows_the_opinion_of_that_move_in_the_pictures_frame(browser, tmp_path):
    record, policy = recorded("letter_grid", 2, "random"), load_policy("pretrained", "letter_grid")
    with opened(browser, address_of(record, tmp_path, "pretrained")) as page:
        page.wait_for_selector("#log li")
        assert page.inner_text("#score-name").startswith("Stakes")
        ranks = []
        for step, env in islice(enumerate(record.steps()), 15, 29, 2):
            probabilities = policy.opinion(env).probabilities[0]
            probability = probabilities[env.parse_action(record.actions[step])]
            ranks.append(1 + (probabilities > probability).sum())
            page.click(f"#log [data-step='{step + 1}']")
            card, square = re.search(r"puts (\w+) on (\w+)", page.inner_text("#log .now")).groups()
            picks = page.locator("#opinion .pick").all_inner_texts()
            assert picks[0].startswith(f"{card}: ")
            assert picks[1].startswith(f"{square}: ranks {ranks[-1]} of {len(env.legal_actions())}")
            assert float(re.search(r"([\d.]+)%", picks[1])[1]) == pytest.approx(
                100 * probability, abs=0.51
            )
            assert square in page.inner_text("#opinion .played")
            assert "Probability of winning before the move" in page.inner_text("#opinion .note")
        assert max(ranks) > 5


def test_the_address_keeps_the_step_and_the_view(browser, tmp_path):
    address = address_of(recorded("letter_grid"), tmp_path)
    with opened(browser, f"{address}#step=nonsense&view={MARKUP}") as page:
        page.wait_for_selector("#log li")
        for key in ("ArrowRight", "ArrowRight", "v", "v"):
            page.keyboard.press(key)
        page.wait_for_function("() => location.hash === '#step=2&view=player_1'")
        page.reload()
        page.wait_for_selector("#log li")
        assert (page.inner_text("#step"), page.input_value("#viewer")) == ("2", "player_1")
        page.goto(f"{address}#step=20&view=spectator")
        page.wait_for_function("() => byId('step').textContent === '20 / 32'")
        page.keyboard.press("Tab")
        page.keyboard.press("Space")
        assert page.inner_text("#step") == "19 / 32"


@pytest.mark.parametrize("game", ["matrio", "letter_grid", "conquest"])
def test_a_phone_can_read_it_and_step_by_touch(browser, tmp_path, game):
    with opened(browser, f"{address_of(recorded(game), tmp_path)}#step=30", **PHONE) as page:
        page.wait_for_selector("#log li")
        check_fits_a_phone(page)
        page.tap("#forward")
        assert page.inner_text("#step").startswith("31 / ")


def test_a_language_models_reply_is_shown_as_text(browser, tmp_path):
    model = ChatPolicy(TINY, reply=lambda messages: MARKUP + first_listed(messages))
    evaluate(TINY, model, games=2, records=tmp_path)
    record = load_record(tmp_path / "deal000000-seat0.json")
    with opened(browser, address_of(record, tmp_path)) as page:
        page.keyboard.press("ArrowRight")
        assert page.is_visible("#reply") and not page.query_selector("#reply *")
        assert page.text_content("#reply") == f"{MARKUP}Let me see.\nMOVE: ABC"
