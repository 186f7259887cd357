"""`compact` is `flat`, to within what each block declares."""

import pickle

import numpy as np
import pytest

import matrio_env
from matrio_env.baselines import load_policy
from tests.support import dealt, every_game, every_variant


@every_variant
def test_every_seat_gets_its_flat_blocks_as_multiples_of_their_scales(game, options):
    batch = matrio_env.make_batch(game, 48, seed=0, encoder="compact", **options)
    layout, heuristic, step = batch.layout, load_policy("heuristic", game, 0), batch.reset()
    for turn in range(300):
        flat = batch.take(None, encoder="flat")
        assert step.observation.dtype == np.int8
        assert np.array_equal(step.observation, layout.compact(flat.observe()))
        seat = turn % batch.num_players
        packed, floats = batch.observe(seat), flat.observe(seat)
        assert np.array_equal(packed, layout.compact(floats))
        assert batch.observation_space.contains(packed[turn % len(batch)])
        errors = layout.split(np.abs(packed * layout.scale - floats) / layout.scale)
        for block in layout.blocks:
            assert errors[block.name].max() <= (0.501 if block.rounded else 1e-3), block.name
        step = batch.step(heuristic.act_batch(batch) if turn % 3 else batch.random_actions())


@every_game
def test_the_aec_env_gives_the_same_bytes_and_its_layout_the_scales(game):
    packed, flat = dealt(game, encoder="compact"), dealt(game)
    for _ in range(9):
        for agent in flat.agents:
            seen = packed.clone().observe(agent)["observation"]
            assert seen.nbytes * 4 == flat.observe(agent)["observation"].nbytes
            assert np.array_equal(seen, flat.layout.compact(flat.observe(agent)["observation"]))
        action = flat.legal_actions()[-1]
        flat.step(action)
        packed.step(action)
    for span in pickle.loads(pickle.dumps(packed.layout)):
        assert packed.layout.scale[span.slice] == pytest.approx(span.scale)


def test_a_value_beyond_int8_is_clipped_and_never_wraps_round():
    batch = matrio_env.make_batch("matrio", 2, seed=0, encoder="compact")
    batch.reset()
    batch._states["totals"][:] = [[3000], [-3000]]
    assert batch.layout.split(batch.observe())["totals"].tolist() == [[127] * 4, [-127] * 4]
    assert [block.name for block in batch.layout.blocks if block.clipped] == ["totals"]
