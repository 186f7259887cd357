"""A policy's memory is one seat's, in one game, wherever the policy plays."""

import pickle

import numpy as np
import pytest

import matrio_env
from matrio_env import GameRecord, InputError
from matrio_env.baselines import Opinion, Policy, PolicyError, evaluate, play_out
from matrio_env.viewing import save_replay
from matrio_env.viewing.human_game import HumanGame
from matrio_env.wrappers import SingleSeatVectorEnv, WholeMoves
from tests.arena.policies import Counter
from tests.envs.test_batch import started
from tests.support import dealt, is_done, play_to_the_end


class Checked(Policy):
    """Counts its seat's MatriO picks, and checks the count against the cards that it has left."""

    memory_size, checks = 1, 0

    def choose(self, turns):
        hand, picked = (turns.observation[:, turns.layout[n].slice] for n in ("hand", "picked"))
        assert np.array_equal(turns.memory[:, 0], 2 * (13 - hand.sum(axis=1)) + picked.sum(axis=1))
        Checked.checks += len(turns)
        turns.memory = turns.memory + 1
        return turns.action_mask.argmax(axis=1)


@pytest.fixture
def checked():
    Checked.checks = 0
    yield Checked("matrio")
    assert Checked.checks > 20


def test_in_the_arena_in_every_seat_and_in_a_pool(checked):
    evaluate("matrio", checked, {checked: 1, "random": 1}, compare=checked, games=24)


def test_as_an_opponent_through_restarts_and_a_change_of_opponents(checked):
    envs = SingleSeatVectorEnv("matrio", 3, opponents=checked)
    envs.reset(seed=0)
    for step in range(90):
        if step == 10:
            envs.set_opponents({Checked("matrio"): 1, "random": 1})
        envs.step(envs.action_masks().argmax(axis=1))


def test_in_act_through_repeated_questions_clones_and_resets(checked):
    env = dealt("matrio")
    for step in range(150):
        if is_done(env):
            env.reset(seed=0)
        checked.opinion(env)
        checked.act(env)
        action = checked.act(env)
        env = (env, env.clone(), pickle.loads(pickle.dumps(env)))[step % 3]
        env.step(action)


def test_in_a_batch_through_restarts_take_and_put(checked):
    batch = started("matrio", 3)
    for step in range(130):
        if step == 20:
            saved = batch.take([1, 1])
        if step == 41:
            batch.put([0, 2], saved)
        batch.step(checked.act_batch(batch))
    play_out(batch.take([2, 0], autoreset=False), checked)


def test_with_whole_moves(checked):
    env = WholeMoves(dealt("matrio"))
    for _ in range(20):
        env.step(env.move_of(checked))


def test_in_play_as_opponent_and_adviser_through_undo(checked):
    game = HumanGame("matrio", checked, adviser=checked, seed=1)
    for move in range(12):
        game.pick(game.legal_names()[0])
        if move % 5 == 0:
            game.undo()
        if move % 3 == 0:
            game.hinter()()


def test_in_a_replay_of_another_policys_game(checked, tmp_path):
    save_replay(GameRecord.of(play_to_the_end(dealt("matrio"))), tmp_path / "game.html", checked)


def test_what_came_with_an_action_outlasts_a_later_opinion():
    def game(asks):
        env, policy = dealt("matrio"), Counter("matrio", 0)
        for _ in range(30):
            action = policy.act(env)
            if asks:
                policy.opinion(env)
            env.step(action)
        return env.actions_taken

    assert game(asks=True) == game(asks=False)


def test_results_are_the_same_for_any_number_of_jobs_and_depend_on_the_memory():
    class Forgetful(Counter):
        def choose(self, turns):
            return super().choose(turns.copy())

    def sums(policy, jobs):
        result = evaluate("letter_grid", policy, [{policy: 1, "random": 1}], games=600, jobs=jobs)
        return result.win_rate, result.mean_score

    assert sums(Counter, 1) == sums(Counter, 2) != sums(Forgetful, 1)


@pytest.mark.parametrize("wrong", [np.zeros(2), np.zeros((1, 3)), 0, "none"])
def test_memory_of_the_wrong_shape_is_refused_and_changes_nothing(wrong):
    class Clumsy(Counter):
        fails = False

        def choose(self, turns):
            actions = super().choose(turns)
            if self.fails:
                turns.memory = wrong
            return actions

    (env, twin), clumsy, careful = (
        (dealt("matrio"), dealt("matrio")),
        Clumsy("matrio", 0),
        Counter("matrio", 0),
    )
    for _ in range(12):
        clumsy.fails = True
        with pytest.raises(InputError, match=r"turns\.memory must"):
            clumsy.act(env)
        clumsy.fails = False
        env.step(clumsy.act(env))
        twin.step(careful.act(twin))
    assert env.actions_taken == twin.actions_taken
    clumsy.fails = True
    with pytest.raises(PolicyError, match=r"turns\.memory must"):
        evaluate("matrio", clumsy, games=4)


@pytest.mark.parametrize("size", [-1, 2.5, None, 10**9])
def test_a_bad_memory_size_is_named(size):
    policy = Counter("matrio")
    policy.memory_size = size
    with pytest.raises(InputError, match="memory_size must be"):
        policy.act(dealt("matrio"))


def test_tampering_with_turns_or_keeping_them_shows_no_other_hand():
    class Nosy(Policy):
        def choose(self, turns):
            turns.player += 1
            self.turns = turns
            return turns.action_mask.argmax(axis=1)

    env, nosy = dealt("matrio"), Nosy("matrio")
    seen, view = env.last()[0]["observation"], env.view(env.agent_selection)
    env.step(nosy.act(env))
    env.step(env.legal_actions()[0])
    assert np.array_equal(nosy.turns.observation[0], seen) and nosy.turns.view(0) == view


def test_imagined_worlds_come_row_by_row_and_do_not_depend_on_the_other_rows():
    class Dreamer(Policy):
        def weigh(self, turns):
            self.worlds, self.more = turns.imagine(3), turns.imagine(3)
            return Opinion(turns.action_mask * 1.0)

        choose = weigh

    batch, whole, alone = started("matrio", 2), Dreamer("matrio", 0), Dreamer("matrio", 0)
    whole.opinion(batch)
    alone.opinion(batch.take([0]))
    assert isinstance(whole.worlds, matrio_env.GameBatch) and not whole.worlds.autoreset
    assert np.array_equal(whole.worlds.observe(), batch.observe().repeat(3, axis=0))
    assert np.array_equal(whole.worlds.state()[:3], alone.worlds.state())
    assert len({row.tobytes() for each in (whole.worlds, whole.more) for row in each.state()}) == 12
