"""Every legal action gets an advantage at a seat's last decision, from copies of the true game."""

import numpy as np
import pytest

# ruff: noqa: E402
torch = pytest.importorskip("torch")

import matrio_env
from matrio_env import InputError
from matrio_env.baselines import exploitability, training
from matrio_env.baselines.runner.runner import CALLER, Runner
from matrio_env.baselines.training import vine

pytestmark = pytest.mark.extra

GAME, ROWS = "letter_grid_tiny", np.arange(16)


def after(picks):
    batch = matrio_env.make_batch(GAME, len(ROWS), seed=0, autoreset=False)
    batch.reset()
    for _ in range(picks):
        batch.step(batch.random_actions())
    runner = Runner(batch, [], skip_forced=True)
    runner.seating[:] = CALLER
    return runner


def lowest_action_worth_a_half(batch, rows):
    masks = batch.action_masks()[rows]
    return np.eye(masks.shape[1])[masks.argmax(axis=1)], np.full(len(rows), 0.5)


def values_at(runner, gamma=1.0):
    rng = np.random.default_rng(0)
    return vine.action_values(runner, ROWS, lowest_action_worth_a_half, gamma, rng)


@pytest.mark.parametrize("picks", [0, 1, 2, 3, 4, 5, 7, 9])
def test_a_seats_last_decision_is_the_square_of_its_second_card(picks):
    assert (vine.last_decisions(after(picks), ROWS) == (picks >= 7)).all()


@pytest.mark.parametrize("picks", [7, 9])
def test_an_actions_value_is_the_reward_of_a_copy_that_takes_it(picks):
    runner = after(picks)
    batch, before = runner.batch, runner.batch.state()
    rows, actions = batch.action_masks().nonzero()
    copies = batch.take(rows)
    copies.step(actions)
    while not copies.done.all():
        copies.step(copies.action_masks().argmax(axis=1))
    rewards = copies.returns()[np.arange(len(rows)), batch.player[rows]]
    assert set(rewards) == {-1, 0, 1}
    assert np.array_equal(values_at(runner)[rows, actions], rewards)
    assert np.array_equal(batch.state(), before)


def test_a_copy_in_which_the_seat_decides_again_is_bootstrapped_from_there():
    runner = after(3)
    assert set(values_at(runner, gamma=0.5)[runner.batch.action_masks() == 1]) == {0.25}


def test_the_loss_leads_to_the_softmax_of_the_values_even_for_an_action_that_has_become_rare():
    values, entropy = torch.tensor([1.0, 0.5, 0.0]), 0.25
    logits, owners = torch.tensor([-15.0, 0, 0], requires_grad=True), torch.zeros(3, dtype=int)
    optimizer = torch.optim.SGD([logits], lr=2)
    for _ in range(300):
        log_probs = logits.log_softmax(0)
        optimizer.zero_grad()
        vine.all_action_loss(log_probs, values - entropy * log_probs, owners, 1).sum().backward()
        optimizer.step()
    assert torch.allclose(logits.softmax(0), (values / entropy).softmax(0), atol=1e-4)


def test_shaping_is_refused_beside_it(tmp_path):
    with pytest.raises(InputError, match="'vine' compares plain rewards"):
        training.train("matrio", tmp_path, vine=True, shaping=1.0, steps=1)


@pytest.mark.slow
def test_the_tiny_games_defaults_soon_get_nearer_an_equilibrium_than_random_play(tmp_path):
    weights = training.train(GAME, tmp_path, steps=600_000, log_exact=False, eval_games=4)
    assert exploitability(GAME, weights).exploitability < 0.25  # `random` has 0.318
