"""The server behind `matrio play --web`. Every request goes to one that the test has started."""

import copy
import json
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import product

import pytest

from matrio_env.cli import main
from matrio_env.games.matrio.text.notation import spoken
from matrio_env.viewing.human_game import HumanGame
from tests.support import every_game, short
from tests.viewing.support import cards_in, frames_in, serving

pytestmark = pytest.mark.extra

httpx = pytest.importorskip("httpx")


@contextmanager
def connected(human_game, **settings):
    with (
        serving(human_game, **settings) as address,
        httpx.Client(base_url=address.partition("?")[0], trust_env=False, timeout=None) as client,
    ):
        client.params = httpx.URL(address).params
        yield client


@pytest.fixture(scope="module")
def client():
    with connected(HumanGame("matrio", seed=1, adviser="heuristic")) as client:
        yield client


def next_move(state):
    return {"turn": state["turn"], "action": state["legal"][0]}


@contextmanager
def changing_nothing(client):
    before = client.get("state").json()
    yield before
    assert client.get("state").json() == before


@pytest.mark.parametrize(
    "header",
    [
        ("Host", "elsewhere.invalid"),
        ("Host", "elsewhere.invalid:{port}"),
        ("Host", "127.0.0.1.elsewhere.invalid:{port}"),
        ("Origin", "http://elsewhere.invalid"),
        ("Origin", "http://127.0.0.1:1"),
        ("Origin", "null"),
    ],
)
def test_a_foreign_host_or_origin_is_refused(client, header):
    headers = {header[0]: header[1].format(port=client.base_url.port)}
    with changing_nothing(client) as state:
        for path in ("/", "state"):
            assert client.get(path, headers=headers).status_code == 403
        assert client.post("move", json=next_move(state), headers=headers).status_code == 403


def test_no_route_shows_or_changes_the_game_without_the_token():
    human_game = HumanGame("letter_grid_tiny", seed=1, adviser="random")
    with connected(human_game) as client, connected(human_game) as other:
        token = client.params["token"]
        wrong = ["", token[:-1], f"{token}0", token.upper(), "é", other.params["token"]]
        state = client.get("state").json()
        while not state["over"]:
            state = client.post("move", json=next_move(state)).json()
        with changing_nothing(client), httpx.Client(trust_env=False) as stranger:
            for path, method, query in product(
                ("", "state", "record", "replay", "undo", "again", "move", "hint", "state/"),
                ("GET", "POST"),
                ({}, *({"token": each} for each in wrong)),
            ):
                url, body = client.base_url.join(path), {"turn": state["turn"]}
                answer = stranger.request(method, url, params=query, json=body)
                assert answer.status_code == 403 and token not in answer.text
        page = client.get("/")
        assert page.headers["referrer-policy"] == "no-referrer" and not client.cookies
        frames = frames_in(client.get("replay").text)
        assert [track["seat"] for track in frames["tracks"]] == [None, 0, 1]
        assert frames["track"] == 1


def test_its_own_names_are_served_under_a_strict_policy(client):
    host = f"localhost:{client.base_url.port}"
    page = client.get("/", headers={"Host": host, "Origin": f"http://{host}"})
    assert page.status_code == 200
    assert "default-src 'self'" in page.headers["content-security-policy"]
    assert client.get("replay.js").status_code == 404
    assert client.get("move").status_code == 405


def test_an_oversized_or_unmeasured_request_is_refused(client):
    with changing_nothing(client) as state:
        padded = next_move(state) | {"padding": " " * 2000}
        assert client.post("move", json=padded).status_code == 413
        assert client.post("move", content=iter([b"{}"])).status_code == 413


@pytest.mark.parametrize(
    "body",
    [
        *(b"", b"\xff\xfe", b"[]", b"[" * 1000, b'{"turn": 0}', b'{"turn": NaN}'),
        b'{"turn": false, "action": "QS"}',
        b'{"turn": 0, "action": 3}',
        b'{"turn": 0, "action": "\\ud800"}',
    ],
    ids=lambda body: ascii(body[:32]),
)
def test_a_malformed_move_is_refused(client, body):
    with changing_nothing(client):
        answer = client.post("move", content=body)
        assert answer.status_code == 400 and answer.json()["error"]


def test_an_illegal_or_stale_move_gets_its_reason_and_the_record_waits(client):
    with changing_nothing(client) as state:
        illegal = client.post("move", json={"turn": state["turn"], "action": "r1S"})
        assert "a card must be picked before a tray" in illegal.json()["error"]
        assert client.post("move", json=next_move(state) | {"turn": 7}).status_code == 409
        assert client.get("record").status_code == 409


def test_of_simultaneous_clicks_only_one_plays():
    human_game = HumanGame("conquest", seed=1)
    with connected(human_game) as client, ThreadPoolExecutor(4) as pool:
        move, played = next_move(client.get("state").json()), len(human_game.record().actions)
        answers = pool.map(lambda _: client.post("move", json=move).status_code, range(4))
        assert sorted(answers) == [200, 409, 409, 409]
        assert len(human_game.record().actions) == played + 1


def test_no_response_names_or_draws_a_card_in_another_hand():
    human_game = HumanGame("matrio", seat=2, seed=3, adviser="heuristic")
    with connected(human_game) as client:
        answer = client.get("state")
        while not (state := answer.json())["over"]:
            whole = human_game._env.view()
            hands = zip(whole["hands"], whole["discarded"], strict=True)
            hidden = {card for hand, lost in hands for card in hand + lost} - set(whole["hands"][2])
            drawn = cards_in("".join([state["picture"], *state["frames"]]))
            said = json.dumps(state | {"rules": []}) + client.post("hint").text
            named = set(re.findall(r"\w+", said))
            assert drawn >= set(map(spoken, whole["hands"][2]))
            assert "joker" not in drawn or {"X1", "X2"} - hidden
            assert not hidden & (drawn | named)
            answer = client.post("move", json=next_move(state))
        assert client.get("record").json() == human_game.record().to_dict()
        assert client.post("hint").status_code == 400


@every_game
def test_states_hints_and_refusals_are_unchanged_under_resample_hidden(game):
    human_game = HumanGame(game, "random", seat=1, seed=2, adviser="heuristic", options=short(game))
    with connected(human_game) as client:

        def answers(env, adviser):
            human_game._env, human_game._adviser = env, copy.deepcopy(adviser)
            state = client.get("state").json()
            allowed = state["legal"] + state["swaps"]
            barred = [name for name in human_game.game.actions.names if name not in allowed]
            moves = (
                {"turn": state["turn"], "action": name} for name in barred[:: len(barred) // 4]
            )
            refusals = [client.post("move", json=move).text for move in moves]
            return state, client.post("hint").text, refusals

        for seed in range(8):
            env, adviser = human_game._env, human_game._adviser
            imagined = answers(env.resample_hidden("player_1", seed), adviser)
            assert answers(env, adviser) == imagined
            if client.post("move", json=next_move(imagined[0])).json()["over"]:
                break


def test_a_game_that_cannot_be_saved_still_ends(tmp_path):
    human_game = HumanGame("letter_grid", seed=1)
    with connected(
        human_game, on_finish=lambda: human_game.record().save(tmp_path / "no/x")
    ) as client:
        state = client.get("state").json()
        while not state["over"]:
            state = client.post("move", json=next_move(state)).json()
        assert "could not be saved" in state["news"]


def test_a_port_in_use_gets_one_line(capsys, tmp_path, monkeypatch):
    pytest.importorskip("starlette")
    pytest.importorskip("uvicorn")
    monkeypatch.chdir(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        assert main(["play", "matrio", "--web", "--no-browser", "--port", port]) == 2
    assert f"Cannot listen on port {port}" in capsys.readouterr().err
