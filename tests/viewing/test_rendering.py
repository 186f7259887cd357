"""The render modes of every env: without a display, in a window, a notebook and a video."""

import sys
from functools import partial

import gymnasium
import numpy as np
import pytest
from pettingzoo.test import render_test

import matrio_env
from matrio_env.core.scene import HEIGHT, WIDTH
from matrio_env.drawing import rendering
from tests.support import ROOT, every_game, playing, run_python

ID = "matrio_env/LetterGrid-v0"
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="Other systems have a display.")


@pytest.fixture
def fast_frames(monkeypatch):
    monkeypatch.setattr(rendering, "RENDER_FPS", 1000)


@every_game
def test_pettingzoos_render_test(game, fast_frames):
    render_test(partial(matrio_env.make, game))


BARE = """
import sys, matrio_env
opened = []
sys.addaudithook(lambda event, details: event == "open" and opened.append(str(details[0])))
env = matrio_env.make("matrio", "rgb_array")
env.reset(seed=0)
assert "PIL" not in sys.modules
assert env.render().std() > 10
from matrio_env.drawing.pixels import _font
assert not isinstance(_font(12).path, str | bytes), "The font came from a file."
assert not [path for path in opened if path.endswith((".ttf", ".otf"))]
matrio_env.make("matrio", "human").reset(seed=0)
assert "pygame" not in sys.modules
"""


@linux_only
def test_it_needs_no_display_and_no_system_fonts(monkeypatch):
    monkeypatch.delenv("SDL_VIDEODRIVER")
    result = run_python("-c", BARE)
    assert result.returncode == 0, result.stderr
    assert "to move" in result.stdout


@pytest.mark.extra
def test_human_mode_keeps_a_window_up_to_date_and_closes_it(fast_frames):
    pygame = pytest.importorskip("pygame")
    env = matrio_env.make("matrio", "human")
    env.reset(seed=0)
    for _ in zip(range(3), playing(env), strict=False):
        window = pygame.surfarray.array3d(pygame.display.get_surface()).swapaxes(0, 1)
        assert np.array_equal(window, env.picture().to_array())
    env.close()
    assert not pygame.display.get_init()


def single(mode):
    return gymnasium.make(ID, render_mode=mode)


def vector(mode):
    return gymnasium.make_vec(ID, 2, render_mode=mode)


def sb3(mode):
    pytest.importorskip("stable_baselines3")
    from matrio_env.wrappers.sb3 import make_vec_env

    return make_vec_env("letter_grid", 2, seed=0, render_mode=mode)


def play_a_little(env, steps):
    env.reset()
    inner = env.unwrapped
    for _ in range(steps):
        env.step(inner.action_masks().argmax(axis=-1))


@pytest.mark.extra
@linux_only
@pytest.mark.parametrize("build", [single, vector, sb3])
def test_a_learners_env_shows_one_board_on_reset_and_on_each_step(build, monkeypatch, capsys):
    monkeypatch.delenv("SDL_VIDEODRIVER")
    env = build("human")
    play_a_little(env, 2)
    assert env.render() is None
    shown = capsys.readouterr().out
    assert shown.count("to move") == shown.count("reserve:") == 4


@pytest.mark.extra
@pytest.mark.parametrize("build", [single, vector, sb3])
def test_a_learners_env_closes_its_window(build, fast_frames):
    pygame = pytest.importorskip("pygame")
    env = build("human")
    env.reset()
    assert pygame.display.get_surface().get_size() == (WIDTH, HEIGHT)
    env.close()
    assert not pygame.display.get_init()


def frames_in(folder):
    from moviepy import VideoFileClip

    (path,) = folder.glob("*.mp4")
    with VideoFileClip(path) as clip:
        return [frame.astype(int) for frame in clip.iter_frames()]


def sb3_recorder(env, folder):
    from stable_baselines3.common.vec_env import VecVideoRecorder

    return VecVideoRecorder(env, folder, lambda step: step == 0)


@pytest.mark.extra
@pytest.mark.parametrize(
    ("build", "recorder", "boards"),
    [
        (single, gymnasium.wrappers.RecordVideo, 1),
        (vector, gymnasium.wrappers.vector.RecordVideo, 2),
        (sb3, sb3_recorder, 2),
    ],
)
def test_the_video_wrappers_record_a_learners_env(build, recorder, boards, tmp_path):
    pytest.importorskip("moviepy")
    env = recorder(build("rgb_array"), str(tmp_path / "videos"))
    play_a_little(env, 2)
    env.close()
    frames = frames_in(tmp_path / "videos")
    assert [frame.size for frame in frames] == [boards * HEIGHT * WIDTH * 3] * 3
    assert np.abs(frames[0] - frames[-1]).max() > 100


@pytest.mark.extra
def test_pettingzoos_video_wrapper_records_the_pictures(tmp_path):
    pytest.importorskip("moviepy")
    from pettingzoo.utils.wrappers import RecordVideo

    env = RecordVideo(matrio_env.make("matrio", "rgb_array"), str(tmp_path / "videos"))
    env.reset(seed=0)
    for _ in range(2):
        env.step(env.unwrapped.legal_actions()[0])
    last = env.render()
    env.close()
    frames = frames_in(tmp_path / "videos")
    assert len(frames) == 3
    assert np.abs(frames[-1] - last).mean() < 3


@pytest.mark.extra
def test_a_notebook_shows_pictures_inline_and_human_mode_moves_one_in_each_cell(
    tmp_path, monkeypatch
):
    pytest.importorskip("ipykernel")
    from jupyter_client.manager import KernelManager

    for name in ("IPYTHONDIR", "JUPYTER_DATA_DIR"):
        monkeypatch.setenv(name, str(tmp_path))
    manager = KernelManager(ip="127.0.0.1")
    manager.start_kernel(cwd=ROOT)
    client = manager.client()

    def pictures_from(code):
        messages = []
        reply = client.execute_interactive(code, output_hook=messages.append)
        assert reply["content"]["status"] == "ok", reply["content"]
        return [
            message["msg_type"]
            for message in messages
            if "image/svg+xml" in message["content"].get("data", ())
        ]

    try:
        client.start_channels()
        client.wait_for_ready()
        assert not pictures_from("import matrio_env; env = matrio_env.make('matrio', 'human'); env")
        step = "env.step(env.legal_actions()[0])"
        assert pictures_from(f"env.reset(); {step}") == ["display_data", "update_display_data"]
        assert pictures_from(step) == ["display_data"]
        assert pictures_from("env") == pictures_from("env.picture()") == ["execute_result"]
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
