"""The encoders that are made of features agree with each other and with the mask."""

import gymnasium
import numpy as np
import pytest

import matrio_env
from matrio_env.baselines import load_policy
from matrio_env.envs.registration import gymnasium_id
from matrio_env.wrappers import AllSeats
from tests.support import dealt, every_distinct_game, every_variant, frozen, positions

ENCODERS = ("moves", "features", "actions", "candidates", "detailed")
every_listing = pytest.mark.parametrize("encoder", ["moves", "candidates", "detailed"])


def batches(game, options, encoder, size=12, steps=120):
    """Along games that are partly random, so that rare picks come up too."""
    batch = matrio_env.make_batch(game, size, 3, encoder=encoder, **options)
    heuristic = load_policy("heuristic", game, 0)
    batch.reset()
    for number in range(steps):
        if number % 7 == 0:
            yield batch
        batch.step(heuristic.act_batch(batch) if number % 3 else batch.random_actions())


@every_variant
def test_each_legal_action_has_one_row_which_is_among_the_features(game, options):
    for batch in batches(game, options, "actions"):
        seen, mask, row = batch.observe(), batch.action_masks(), batch.layout.row
        columns = row.split(seen["actions"])
        assert np.array_equal(columns["legal"][..., 0], mask)
        assert not seen["actions"][mask == 0].any()
        assert (row.low <= seen["actions"]).all() and (seen["actions"] <= row.high).all()

        other = batch.take(None, encoder="features")
        vectors = other.observe()
        assert np.array_equal(vectors[:, : batch.layout.size], seen["summary"])
        assert other.observation_space.contains(vectors[0])
        brief = {n: b for n, b in other.layout.split(vectors).items() if n not in batch.layout}
        assert len(brief) == 2
        for name, block in brief.items():
            assert np.array_equal(block[:, 0], columns[name.removeprefix("action_")][..., 0])


@every_variant
@every_listing
def test_every_legal_action_begins_a_candidate_and_no_other_does(game, options, encoder):
    for batch in batches(game, options, encoder):
        seen, decisions = batch.observe(), batch.decisions()
        assert batch.observation_space.contains({key: rows[0] for key, rows in seen.items()})
        is_used, rows = seen["first_action"] >= 0, seen.get("moves", seen.get("candidates"))
        assert np.array_equal(is_used, rows[..., -1] == 1)
        assert np.array_equal(rows[is_used][:, :-1], decisions.candidates)
        assert np.array_equal(seen["first_action"][is_used], decisions.actions)
        chances = decisions.probabilities(np.zeros(is_used.sum()), batch.action_space.n)
        assert np.array_equal(chances > 0, batch.action_masks() == 1)


def test_scores_that_do_not_fit_the_candidates_are_refused():
    batch = matrio_env.make_batch("matrio", 2, 0, encoder="actions")
    batch.reset()
    decisions = batch.decisions()
    for scores, actions in ((np.zeros(25), 76), (np.zeros((26, 1)), 76), (np.zeros(26), 5)):
        with pytest.raises(matrio_env.InputError, match="a score for each of 26 candidates"):
            decisions.probabilities(scores, actions)
    decisions.counts[1] += 1
    with pytest.raises(matrio_env.InputError, match="a score for each"):
        decisions.probabilities(np.zeros(26), 76)


@pytest.mark.parametrize("encoder", ["flat", "dict"])
def test_any_other_encoder_lists_the_legal_actions_without_columns(encoder):
    batch = matrio_env.make_batch("conquest", 5, 0, encoder=encoder)
    mask, decisions = batch.reset().action_mask, batch.decisions().take(np.array([3, 1]))
    assert np.array_equal([decisions.owners, decisions.actions], mask[[3, 1]].nonzero())
    assert decisions.candidates.shape == (len(decisions.actions), 0)
    assert frozen(decisions.summaries) == frozen(batch.observe(rows=[3, 1]))


@every_variant
@every_listing
def test_no_seat_learns_anything_hidden_and_only_the_mover_has_rows(game, options, encoder):
    for batch in batches(game, options, encoder, steps=400 if game == "conquest" else 120):
        for seat in range(batch.num_players):
            real = batch.decisions(seat)
            assert frozen(batch.resample_hidden(seat, seat).decisions(seat)) == frozen(real)
            assert np.array_equal(real.counts > 0, batch.player == seat)


@every_distinct_game
@pytest.mark.parametrize("encoder", ENCODERS)
def test_the_one_seat_and_self_play_envs_show_what_the_batch_does(game, encoder):
    wanted = frozen(matrio_env.make_batch(game, 2, 5, encoder=encoder).reset().observation)
    assert frozen(AllSeats(game, 2, 5, encoder=encoder).deal().observation) == wanted
    envs = gymnasium.make_vec(gymnasium_id(game), 2, encoder=encoder)
    observations = envs.reset(seed=5)[0]
    for _ in range(12):
        assert envs.observation_space.contains(observations)
        observations = envs.step(envs.action_masks().argmax(axis=1))[0]


def test_matrios_merit_is_as_declared():
    env = dealt("matrio", 3, encoder="actions")
    names = ("merit", "nearness", "gains", "claimed", "card", "missing", "totals")
    for _ in positions(env, 30, "heuristic"):
        seen = env.last()[0]
        if (is_legal := seen["action_mask"] == 1).any():
            blocks = env.layout.row.split(seen["observation"]["actions"][is_legal])
            merit, nearness, _, claimed, card, missing, totals = (blocks[name] for name in names)
            lead = 2 * (totals[:, 0] - totals[:, 1:].max(axis=1))
            wanted = lead + claimed[:, 0] - 0.8 * missing[:, 0] / 0.4 - 1.3 * card[:, 1]
            assert merit[:, 0] == pytest.approx(wanted, abs=1e-4)
            assert nearness.argmax() == merit.argmax() and nearness.max() == 4


def test_a_conquest_player_knows_which_of_its_cards_others_have_seen():
    env, found = dealt("conquest", 1, encoder="features"), set()
    flat = matrio_env.make("conquest").layout
    for _ in positions(env, 150, "heuristic"):
        batch = matrio_env.GameBatch.from_envs([env])
        known = [
            flat.split(batch.take(None, encoder="flat").observe(s))["known"][0] for s in range(4)
        ]
        for seat in set(range(4)) - set(env.view()["out"]):
            rivals = [(seat + offset) % 4 for offset in (1, 2, 3)]
            theirs = [known[r][(seat - r) % 4 - 1] * (r not in env.view()["out"]) for r in rivals]
            seen = batch.layout.split(batch.observe(seat))["seen"][0]
            assert seen == pytest.approx(np.mean(theirs, axis=0))
            found |= set(np.round(3 * seen).tolist())
    assert found >= {0, 1, 3}
