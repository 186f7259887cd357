"""The render modes, for every env."""

import importlib.util
import os
import sys
import time
import warnings
from typing import TYPE_CHECKING, Any

from matrio_env.core.errors import one_of
from matrio_env.core.game import Game, View

if TYPE_CHECKING:
    from matrio_env.drawing.pictures import Picture

RENDER_MODES = ("ansi", "rgb_array", "human")
RENDER_FPS = 2


def render_metadata() -> dict[str, Any]:
    """A new dict for each env, since libraries write to an env's `metadata`."""
    return {"render_modes": list(RENDER_MODES), "render_fps": RENDER_FPS}


def picture_of(game: Game, view: View) -> "Picture":
    # Most envs never draw, and need not wait for Pillow.
    from matrio_env.drawing.pictures import Picture, scene_of

    return Picture(scene_of(game, view))


def _has_window_system() -> bool:
    named = any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER")))
    return (named or sys.platform != "linux") and importlib.util.find_spec("pygame") is not None


def _in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


class Renderer:
    """`human` draws in the notebook, or in a pygame window, or else prints the text board."""

    def __init__(self, mode: str | None) -> None:
        self.mode = None if mode is None else one_of("render_mode", mode, RENDER_MODES)
        self._output: Any = None
        self._cell = 0
        self._has_window = False
        self._next_frame = 0.0

    def __reduce__(self) -> tuple[Any, ...]:
        return Renderer, (self.mode,)

    def in_mode(self, mode: str | None) -> "Renderer":
        """The renderer to use in place of this one, which is closed."""
        other = Renderer(mode)
        self.close()
        return other

    def render(self, game: Game, view: View) -> Any:
        if self.mode == "ansi":
            return game.as_text(view)
        if self.mode == "rgb_array":
            return picture_of(game, view).to_array()
        if self.mode is None:
            warnings.warn("Pass render_mode to make() before calling render().", stacklevel=3)
        elif _in_notebook():
            self._show_inline(picture_of(game, view))
        elif _has_window_system():
            self._show_in_window(game.title, picture_of(game, view))
        else:
            print(game.as_text(view), end="\n\n")
        return None

    def _wait_for_next_frame(self) -> None:
        time.sleep(max(self._next_frame - time.monotonic(), 0))
        self._next_frame = time.monotonic() + 1 / RENDER_FPS

    def _show_inline(self, picture: "Picture") -> None:
        """Each cell gets one picture, which moves."""
        cell = sys.modules["IPython"].get_ipython().execution_count
        self._wait_for_next_frame()
        if self._output is None or cell != self._cell:
            display = importlib.import_module("IPython.display").display
            self._output, self._cell = display(picture, display_id=True), cell
        else:
            self._output.update(picture)

    def _show_in_window(self, title: str, picture: "Picture") -> None:
        import pygame

        image = picture.to_image()
        pygame.display.init()
        pygame.display.set_caption(title)
        window = pygame.display.get_surface() or pygame.display.set_mode(image.size)
        self._has_window = True
        window.blit(pygame.image.frombytes(image.tobytes(), image.size, "RGB"), (0, 0))
        self._wait_for_next_frame()
        pygame.event.pump()
        pygame.display.flip()

    def close(self) -> None:
        if self._has_window:
            sys.modules["pygame"].display.quit()
        self._output, self._has_window = None, False
