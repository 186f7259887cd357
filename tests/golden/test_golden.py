"""One readable playthrough per game. A change to one calls for a new version of that env."""

import hashlib
import textwrap
from itertools import count, groupby
from pathlib import Path

import numpy as np

from matrio_env.baselines import load_policy
from tests.support import dealt, every_game

# Arbitrary play would not end Conquest, so the heuristic then takes over.
ARBITRARY_PICKS = 160
BOARD_EVERY = 40


def playthrough(game):
    env, heuristic = dealt(game, 2024, encoder="dict"), load_policy("heuristic", game, 0)
    lines = [f"{env.metadata['name']}, seed 2024, {env.options}", "", env.render(), ""]
    checksum, picks = hashlib.sha256(), []
    for index in count(1):
        while env.terminations[env.agent_selection]:
            env.step(None)
        for agent in env.agents:
            for block in env.observe(agent)["observation"].values():
                checksum.update(np.rint(block.astype(float) * 997).astype("<i4").tobytes())
        legal = env.legal_actions()
        if index <= ARBITRARY_PICKS:
            # A hash picks the actions, so that no library's generator can change the file.
            action = legal[int.from_bytes(hashlib.sha256(bytes([index])).digest()) % len(legal)]
        else:
            action = heuristic.act(env)
        picks.append((env.agent_selection, f"{env.action_name(action)} (of {len(legal)})"))
        env.step(action)
        is_over = env.view()["status"] != "running"
        if (index % BOARD_EVERY == 0 and index <= ARBITRARY_PICKS) or is_over:
            for agent, own in groupby(picks, key=lambda pick: pick[0]):
                text = f"{agent}: {', '.join(name for _, name in own)}"
                lines += textwrap.wrap(text, 100, subsequent_indent="    ")
            lines += ["", env.render(), ""]
            picks = []
        if is_over:
            break
    assert env.view()["status"] == "finished"
    lines += ["as player_0 sees it:", env.render("player_0"), ""]
    lines.append("rewards: " + " ".join(f"{reward:+.3f}" for reward in env.rewards.values()))
    lines.append(f"checksum of every observation: {checksum.hexdigest()[:16]}")
    return "\n".join(lines) + "\n"


@every_game
def test_the_golden_playthrough_is_unchanged(game, request):
    file, text = Path(__file__).with_name(f"{game}.txt"), playthrough(game)
    if request.config.getoption("--update-golden"):
        file.write_text(text, encoding="utf-8")
    assert file.exists(), "Write it with: pytest tests/golden --update-golden"
    assert text == file.read_text(encoding="utf-8")
