"""`moves` lists every legal move, and what a row says is what happens when the move is made."""

import numpy as np
import pytest
from gymnasium import spaces

import matrio_env
from tests.support import GAMES, frozen
from tests.test_structure import SOURCES, imports_of


def along_random_games(game, size=16, steps=120, **options):
    batch = matrio_env.make_batch(game, size, 3, encoder="moves", **options)
    batch.reset()
    yield batch
    for _ in range(steps - 1):
        batch.step(batch.random_actions())
        yield batch


def after_each_pick(batch):
    """A game for each legal action, with that action taken, and the games that they came from."""
    rows, actions = batch.action_masks().nonzero()
    after = batch.take(rows, autoreset=False)
    after.step(actions)
    return after, rows, actions


def columns_of(batch, decisions):
    return batch.layout.row.split(np.pad(decisions.candidates, ((0, 0), (0, 1))))


@pytest.mark.parametrize(("game", "first_pick"), [("matrio", 0), ("letter_grid", 14)])
def test_a_card_begins_one_move_for_each_place_that_it_may_go(game, first_pick):
    for step, batch in enumerate(along_random_games(game, steps=32)):
        if step >= first_pick and step % 2 == 0:
            after, rows, actions = after_each_pick(batch)
            decisions, listed = batch.decisions(), np.zeros(batch.action_masks().shape, int)
            np.add.at(listed, (decisions.owners, decisions.actions), 1)
            assert np.array_equal(listed[rows, actions], after.action_masks().sum(axis=1))


ALWAYS_FORETOLD = ("standing", "ahead", "open_cells", "open_values", "last_filler")


def test_a_matrio_row_foretells_the_summary_that_follows_its_move():
    compared = 0
    for batch in along_random_games("matrio"):
        has_picked = batch.layout.split(batch.observe()["summary"])["turn"][:, 1] == 1
        if not has_picked.any():
            continue
        placing = batch.take(has_picked)
        row, (after, games, _) = columns_of(batch, placing.decisions()), after_each_pick(placing)
        before = batch.layout.split(placing.observe()["summary"][games])
        then = batch.layout.split(after.observe(placing.player[games])["summary"])
        # Knock-outs come after the move.
        calm = (then["out"] == before["out"]).all(axis=1)
        is_same = calm & (row["tray"][:, 0] == 0)  # a new claim is not yet in the swings
        foretold = {name: (row[name], then[name], calm) for name in ALWAYS_FORETOLD} | {
            "gains": (row["gains"], 2 * (then["standing"] - before["standing"]), calm),
            "claims": (row["tray"][:, 0], 3 * (then["cells"] - before["cells"])[:, 0], calm),
            "hand": (row["hand"][:, :3], then["hand"][:, :3], calm),
            "margins now": (row["margins"][:, 0], then["margins"][:, 0], calm),
            "margins": (row["margins"], then["margins"], is_same),
            "swings": (row["swings"], then["swings"], is_same),
        }
        for name, (said, found, kept) in foretold.items():
            np.testing.assert_allclose(said[kept], found[kept], atol=1e-5, err_msg=name)
        compared += calm.sum()
    assert compared > 5000


def test_a_matrio_standing_is_the_scores_and_its_swing_is_the_most_that_a_move_gains():
    compared = 0
    for batch in along_random_games("matrio"):
        decisions, everyone = batch.decisions(), np.arange(len(batch))[:, None]
        summary = batch.layout.split(decisions.summaries)
        totals = batch.raw_states()["totals"][everyone, (batch.player[:, None] + np.arange(4)) % 4]
        standing = (totals[:, :1] - totals * [0, 1, 1, 1]) * (1 - summary["out"])
        np.testing.assert_allclose(200 * summary["standing"], standing, atol=1e-3)
        # On a full table, any card may go on any tray.
        is_free = (summary["suits"][:, 2] == 0).all(axis=1) & (summary["turn"][:, 1] == 0)
        gains = columns_of(batch, decisions)["gains"]
        for game in is_free.nonzero()[0]:
            most = gains[decisions.owners == game].max(axis=0).clip(0)
            np.testing.assert_allclose(2 * summary["swings"][game, 1], most, atol=1e-5)
            compared += 1
    assert compared > 200


def test_a_matrio_move_has_the_same_row_before_and_after_its_card_is_picked():
    for batch in along_random_games("matrio", steps=70):
        decisions, (after, rows, _) = batch.decisions(), after_each_pick(batch)
        is_card = batch.layout.split(decisions.summaries)["turn"][:, 1] == 0
        by_card = np.lexsort((decisions.actions, decisions.owners))
        whole = decisions.candidates[by_card][is_card[decisions.owners]]
        assert np.array_equal(whole, after.decisions().take(is_card[rows].nonzero()[0]).candidates)


def test_a_letter_grid_round_ends_as_the_last_row_says_for_some_labelling():
    *_, batch = along_random_games("letter_grid", size=2000, steps=32)
    decisions, movers = batch.decisions(), batch.player
    results = columns_of(batch, decisions)["result"]
    rewards = batch.step(decisions.actions).rewards[np.arange(2000), movers]
    is_certain = (results == results[:, :1]).all(axis=1) & (results[:, 0] != 0)
    assert is_certain.sum() > 20
    assert np.array_equal(np.sign(rewards[is_certain]), results[is_certain, 0])
    assert ((results == np.sign(rewards)[:, None]) | (results == 0)).any(axis=1).all()


def test_conquest_has_one_row_for_each_legal_pick():
    for batch in along_random_games("conquest", steps=400):
        decisions = batch.decisions()
        assert np.array_equal([decisions.owners, decisions.actions], batch.action_masks().nonzero())
        assert np.abs(decisions.candidates).max() < 10


@pytest.mark.parametrize("game", GAMES)
@pytest.mark.parametrize("encoder", ["moves", "planes"])
def test_reused_buffers_keep_nothing_of_earlier_steps(game, encoder):
    fresh, reusing = (
        matrio_env.make_batch(game, 8, 0, encoder=encoder, reuse_buffers=reuse)
        for reuse in (False, True)
    )
    assert frozen(fresh.reset().observation) == frozen(reusing.reset().observation)
    for _ in range(40):
        actions = fresh.random_actions()
        assert frozen(fresh.step(actions).observation) == frozen(reusing.step(actions).observation)


def test_reused_padding_cannot_be_spoiled():
    seen = matrio_env.make_batch("matrio", 2, 0, encoder="moves", reuse_buffers=True).reset()
    with pytest.raises(ValueError, match="read-only"):
        seen.observation["moves"] -= 1


class GainsAlone(matrio_env.Encoder):
    wants_moves = True

    def space(self, layout):
        shapes = {block.name: block.shape for block in layout.blocks}
        names = ("move_gains", "summary_cells", "first_action")
        return spaces.Dict({name: spaces.Box(-128, 128, shapes[name]) for name in names})

    def encode(self, blocks):
        return {name: blocks[name] for name in ("move_gains", "summary_cells", "first_action")}


def test_an_encoder_of_your_own_can_pick_among_the_blocks():
    *_, batch = along_random_games("matrio", steps=61)
    whole, own = batch.observe(), batch.take(None, encoder=GainsAlone()).observe()
    assert own["move_gains"].any()
    assert np.array_equal(own["move_gains"], batch.layout.row.split(whole["moves"])["gains"])
    assert np.array_equal(own["summary_cells"], batch.layout.split(whole["summary"])["cells"])
    assert np.array_equal(own["first_action"], whole["first_action"])


@pytest.mark.parametrize("game", ["matrio", "letter_grid", "conquest"])
def test_no_script_goes_into_it(game):
    reached, waiting = set(), [f"games.{game}.features.moves"]
    while waiting:
        reached.add(module := waiting.pop())
        names = {name.removeprefix("matrio_env.") for name in imports_of(SOURCES[module])}
        waiting += ({name.rpartition(".")[0] for name in names} | names) & SOURCES.keys() - reached
    assert f"games.{game}.rules" in reached or f"games.{game}.state" in reached
    scripted = ("heuristics", "merit", "candidates", "details", "beliefs")
    assert not [module for module in reached if any(word in module for word in scripted)]
