"""`matrio replay`: the page's contents and size, and the GIF."""

import numpy as np
import pytest
from PIL import Image

from matrio_env.cli import main
from matrio_env.drawing.svg import svg_of
from matrio_env.formats.records import GameRecord
from matrio_env.viewing import replay, save_replay
from matrio_env.viewing.advice import advice
from tests.support import dealt, every_game, take, untrained
from tests.viewing.support import MARKUP, frames_in, recorded


@every_game
def test_the_page_holds_every_viewers_picture_at_every_step(game, tmp_path):
    record = recorded(game)
    record.save(tmp_path / "game.json")
    assert main(["replay", str(tmp_path / "game.json"), "--policy", "heuristic"]) == 0
    frames = frames_in((tmp_path / "game.html").read_text("utf-8"))
    layers = [{} for _ in frames["tracks"]]
    for step, env in enumerate(record.steps()):
        viewers = zip((None, *env.possible_agents), frames["tracks"], layers, strict=True)
        for agent, track, shown in viewers:
            changes = track["changes"][step]
            shown.update(zip(changes[::2], changes[1::2], strict=True))
            picture = svg_of("".join(frames["pieces"][piece] for piece in shown.values()))
            assert picture == env.picture(agent).to_svg()
    out, scores = env.view()["out"], enumerate(record.result["scores"])
    assert frames["scores"][-1] == [None if seat in out else score for seat, score in scores]
    assert "Game over" in frames["pieces"][frames["tracks"][0]["words"][-1]]
    assert [opinion["played"] for opinion in frames["opinions"]] == record.actions


@pytest.mark.parametrize("paid", ["win", "score"])
@pytest.mark.parametrize("learned", ["win", "score"])
def test_only_a_value_of_the_win_reward_is_a_probability_of_winning(paid, learned):
    policy = untrained("letter_grid_tiny")
    policy.weights.about["config"] = {"options": {"reward": learned}}
    is_shown = paid == learned == "win"
    hint = advice(policy, dealt("letter_grid_tiny", reward=paid))
    assert (hint["winning"] is not None) == is_shown
    frames = frames_in(replay.page_of(recorded("letter_grid_tiny", reward=paid), policy))
    assert (frames["win_probabilities"] is not None) == is_shown


@pytest.mark.slow
def test_a_long_conquest_game_stays_small(tmp_path):
    record = recorded("conquest", style="random", max_cycles=100)
    assert len(record.actions) > 5000
    save_replay(record, tmp_path / "long.html")
    assert (tmp_path / "long.html").stat().st_size < 1_500_000


def test_a_forfeit_is_the_last_step_and_names_are_not_markup(tmp_path):
    env = dealt("letter_grid", on_illegal="forfeit")
    take(env, "r1c1")
    save_replay(GameRecord.of(env, [MARKUP, "b"]), tmp_path / "game.html", "heuristic")
    frames = frames_in((tmp_path / "game.html").read_text("utf-8"))
    words = [frames["pieces"][each] for each in frames["tracks"][0]["words"]]
    assert words == ["The deal.", "player_0 forfeits; player_1 wins."]
    assert "onerror" not in (tmp_path / "game.html").read_text(encoding="utf-8")


def test_a_players_gif_has_no_frame_and_no_pause_for_a_hidden_pick(tmp_path):
    record = recorded("letter_grid")
    record.save(tmp_path / "game.json")
    out = tmp_path / "game.gif"
    assert main(["replay", str(tmp_path / "game.json"), "--out", str(out), "--seat", "1"]) == 0
    env = record.replay()
    hidden = sum(placed["seat"] == 0 for row in env.view()["board"] for placed in row)
    with Image.open(out) as gif:
        assert gif.n_frames == 1 + len(record.actions) - hidden
        for frame in range(gif.n_frames - 1):
            gif.seek(frame)
            assert gif.info["duration"] == 600
        gif.seek(gif.n_frames - 1)
        last = np.array(gif.convert("RGB"), int)
    assert np.abs(last - env.picture("player_1").to_array()).mean() < 0.5


def test_a_long_games_gif_is_thinned(tmp_path, monkeypatch):
    monkeypatch.setattr(replay, "MAX_GIF_FRAMES", 4)
    save_replay(recorded("conquest"), tmp_path / "game.gif")
    with Image.open(tmp_path / "game.gif") as gif:
        assert gif.n_frames == 4


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        (["--out", "game.mp4"], "Unknown replay format"),
        (["--out", "game.gif", "--policy", "random"], "A GIF cannot show"),
        (["--out", "missing/game.html"], "Cannot write"),
        (["--seat", "2"], "seat must be"),
        (["--policy", "clever"], "Unknown policy"),
    ],
)
def test_a_bad_flag_gets_its_reason_and_no_file(flags, reason, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    recorded("letter_grid").save("game.json")
    assert main(["replay", "game.json", *flags]) == 2
    assert reason in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["game.json"]
