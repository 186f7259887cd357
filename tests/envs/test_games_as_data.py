"""A batch can be copied by row, staged, resampled, run to the end and asked what is hidden."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest

import matrio_env
from matrio_env import GameBatch, IllegalActionError, InputError, ResetNeededError
from matrio_env.baselines import play_out
from matrio_env.encoders import select
from matrio_env.wrappers import AllSeats, SingleSeatEnv, SingleSeatVectorEnv
from tests.envs.test_batch import assert_same_decisions, run, started
from tests.support import (
    SMALL_GAMES,
    audit,
    dealt,
    every_game,
    every_game_and,
    frozen,
    future,
    short,
    snapshot,
)


def under_way(game, size=4, steps=15, **options):
    batch = started(game, size, autoreset=False, **short(game), **options)
    run(batch, min(steps, 3) if game in SMALL_GAMES else steps)
    return batch


def views(batch):
    return [batch.view(row) for row in range(len(batch))]


@every_game
def test_a_finished_game_waits_and_is_paid_once(game):
    batch, paid = under_way(game, steps=0), 0
    while not batch.done.all():
        actions = np.where(batch.done, -7, batch.random_actions())
        step = batch.step(actions)
        paid += step.rewards
        assert np.array_equal(step.terminated | step.truncated, batch.done)
        assert np.array_equal(step.action_mask.any(axis=1), ~batch.done)
        assert batch.returns() == pytest.approx(paid)
    before = views(batch)
    assert not batch.step(batch.random_actions()).rewards.any()
    assert views(batch) == before


@every_game
def test_current_repeats_the_last_steps_decisions_without_moving(game):
    batch = started(game, encoder="dict")
    step, now = batch.step(batch.random_actions()), batch.current()
    assert frozen(now) == frozen(step) == frozen(batch.current())


@every_game
def test_taken_rows_have_the_same_futures_and_share_nothing(game):
    batch = under_way(game)
    before, copies = views(batch), batch.take([2, 0, 2])
    steps = [copies.step(copies.random_actions()) for _ in range(40)]
    assert views(batch) == before
    for theirs in steps:
        ours = batch.step(batch.random_actions())
        assert np.array_equal(theirs.observation, ours.observation[[2, 0, 2]])


@pytest.mark.parametrize("rows", [slice(1, 3), np.array([False, True, True, False]), range(1, 3)])
def test_rows_may_be_a_slice_or_booleans(rows):
    batch = under_way("matrio")
    assert views(batch.take(rows)) == views(batch)[1:3]


@every_game
def test_put_brings_games_back(game):
    batch = under_way(game)
    saved, before = batch.take([3, 1]), views(batch)
    run(batch, 9)
    later = views(batch)
    batch.put([3, 1], saved)
    assert views(batch) == [later[0], before[1], later[2], before[3]]
    batch.put([0, 2], saved.take([0]))
    assert views(batch)[0] == views(batch)[2] == before[3]
    batch.put([1, 0, 3, 2], batch)
    assert views(batch)[0] == before[1]


@every_game
def test_a_batch_resamples_as_its_envs_do(game):
    batch, seats = under_way(game), [1, 0, 0, 1]
    worlds = batch.resample_hidden([5, 6, 7, 8], seats)
    audit(worlds)
    for row, seat in enumerate(seats):
        assert worlds.view(row) == batch.env(row).resample_hidden(f"player_{seat}", 5 + row).view()
    assert frozen(batch.resample_hidden(1).current()) == frozen(batch.current())


def test_neighbouring_seeds_share_no_resampled_worlds():
    copies = under_way("matrio").take([0] * 20)
    assert (
        len({repr(view) for seed in range(3) for view in views(copies.resample_hidden(seed))}) == 60
    )


@every_game
def test_envs_and_batches_turn_into_each_other(game):
    envs = [dealt(game, seed, encoder="planes", reward="score") for seed in range(3)]
    for env in envs:
        future(env, 9)
    batch = GameBatch.from_envs(envs)
    assert_same_decisions(batch.current(), envs)
    assert np.array_equal(batch.state(), [env.state() for env in envs])
    assert all(batch.state_space.contains(row) for row in batch.state())
    assert batch.layout == envs[0].layout
    assert future(batch.env(2)) == future(envs[2])


@every_game
def test_the_state_can_start_at_any_seat(game):
    batch = under_way(game)
    size, seats = batch.layout.size, np.array([1, 0, 1, 1])
    state = batch.state(seats)
    for offset in range(batch.num_players):
        seen = batch.observe((seats + offset) % batch.num_players)
        assert np.array_equal(state[:, offset * size : (offset + 1) * size], seen)
    rest = batch.num_players * size
    assert np.array_equal(state[:, rest:], batch.state()[:, rest:])


@pytest.mark.parametrize("game", ["matrio", "conquest"])
def test_the_hidden_hands_are_those_that_the_rivals_see(game):
    batch = under_way(game)
    hands = batch.hidden()["their_hands"]
    for offset in (1, 2, 3):
        theirs = batch.observe((batch.player + offset) % 4)[:, batch.layout["hand"].slice]
        assert theirs.any() and np.array_equal(hands[:, offset - 1], theirs)


def test_letter_grids_hidden_blocks_are_the_others_own():
    batch = under_way("letter_grid", encoder="dict")
    hidden, theirs = batch.hidden(), batch.observe(1 - batch.player)
    assert np.array_equal(hidden["their_hand"], theirs["hand"])
    assert np.array_equal(hidden["their_reserve"], theirs["reserve"])
    for row, env in enumerate(map(batch.env, range(4))):
        labels = env.view()["labels"][1 - batch.player[row]]
        assert env.action_name(63 + hidden["their_labels"][row].argmax()) == labels
        assert frozen(env.hidden()) == frozen(select(hidden, row))


@every_game
def test_the_layout_names_the_parts_of_the_flat_observation(game):
    batch = under_way(game)
    flat, named = batch.observe(), batch.take(None, encoder="dict").observe()
    assert {name for name, _, _ in batch.layout} == set(named)
    for name, where, shape in batch.layout:
        assert np.array_equal(flat[:, where].reshape(-1, *shape), named[name])


@every_game
def test_the_learners_envs_give_the_state_from_the_learners_seat(game):
    envs, single, seats = (
        SingleSeatVectorEnv(game, 3),
        SingleSeatEnv(game),
        AllSeats(game, 3, range(3)),
    )
    seen, size = envs.reset(seed=[0, 1, 2])[0], envs.layout.size
    single.reset(seed=1)
    assert np.array_equal(envs.state()[:, :size], seen)
    assert np.array_equal(envs.state()[1], single.state())
    assert single.state_space.contains(single.state())
    assert frozen(select(envs.hidden(), 1)) == frozen(single.hidden())
    whole = matrio_env.GameRecord.of(single).replay()
    assert frozen(single.hidden()) == frozen(whole.hidden("player_1"))
    assert np.array_equal(seats.deal().observation, seats.state()[:, :size])
    assert frozen(seats.hidden()) == frozen(started(game, 3).hidden())


@every_game
def test_positions_are_staged_as_in_an_env(game):
    key = "inventories" if game == "letter_grid" else "hands"
    positions = [{key: dealt(game, seed).view()[key]} for seed in (7, 8)] + [None]
    if game in SMALL_GAMES:
        key, positions = "labels", [{"labels": ["ABC", "BCA"]}, {"labels": ["CAB", None]}, None]
    batch = matrio_env.make_batch(game, 3, range(3))
    envs = [dealt(game, row, position) for row, position in enumerate(positions)]
    assert_same_decisions(batch.reset(positions=positions), envs)
    batch.reset(positions=positions[0])
    assert all(view[key] == positions[0][key] for view in views(batch))


@every_game_and("random", "heuristic", "pretrained")
def test_play_out_ends_every_game_and_copies_end_alike(game, policy):
    batch = under_way(game).take([0, 1, 0])
    returns = play_out(batch, policy)
    assert batch.done.all() and np.array_equal(returns, batch.returns())
    assert batch.view(0) == batch.view(2) != batch.view(1)


def first_deals(seed):
    return {row.tobytes() for row in matrio_env.make_batch("matrio", 50, seed).reset().observation}


def test_each_env_takes_its_own_seed_and_sequences_share_no_deals():
    batch = matrio_env.make_batch("matrio", 3, np.array([9, 2**63, 9], np.uint64))
    assert_same_decisions(batch.reset(), [dealt("matrio", seed) for seed in (9, 2**63, 9)])
    runs = [first_deals(np.random.SeedSequence(seed)) for seed in (0, 1, 2, 0)]
    assert len(set.union(*runs)) == 150 and runs[0] == runs[3]
    sequence = np.random.SeedSequence(4)
    seeds = sequence.generate_state(3, np.uint64)
    envs = SingleSeatVectorEnv("matrio", 3)
    assert frozen(envs.reset(seed=sequence)) == frozen(envs.reset(seed=seeds))
    assert frozen(AllSeats("matrio", 3, sequence).deal()) == frozen(
        AllSeats("matrio", 3, seeds).deal()
    )


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda b: b.take([4]), "rows must be from 0 to 3, not 4"),
        (lambda b: b.take([-1]), "not -1"),
        (lambda b: b.take(np.array([2**64 - 1], np.uint64)), "from 0 to 3"),
        (lambda b: b.take([0.5]), "whole numbers"),
        (lambda b: b.take([[0]]), "flat list"),
        (lambda b: b.take(0), "flat list"),
        (lambda b: b.take([]), "number of rows"),
        (lambda b: b.take([True]), "4 entries"),
        (lambda b: b.put([0, 0], b.take([1, 2])), "each row once"),
        (lambda b: b.put([0, 1, 2], b.take([1, 2])), "3 rows, and 2 games"),
        (lambda b: b.put([0], started("letter_grid", 1)), "both matrio_v0 .* and letter_grid_v0"),
        (lambda b: b.put([0], started("matrio", 1, reward="score")), "'reward': 'score'"),
        (lambda b: b.put([0], b.raw_states([0])), "needs a batch"),
        (lambda b: b.reset([1, 2]), "4 seeds"),
        (lambda b: b.reset([1, 2, 3, -4]), "seed must be"),
        (lambda b: b.reset(np.zeros(4)), "seed must be"),
        (lambda b: b.reset(0, [{}, {}]), "a list of 4"),
        (lambda b: b.reset(0, {"hnads": []}), "Did you mean 'hands'"),
        (lambda b: b.reset(0, [{}, {}, {}, {"hands": []}]), r"positions\[3\]: hands must have 4"),
        (lambda b: b.resample_hidden(0, [0, 1, 2, 4]), "seats must be from 0 to 3"),
        (lambda b: b.resample_hidden("1"), "seed must be"),
        (lambda b: b.state([0]), "one seat, or 4"),
        (lambda b: b.hidden(4), "seat must be"),
        (lambda b: b.env(4), "env must be"),
        (lambda b: b.apply(lambda states: states), "kernel"),
        (lambda b: b.layout["hnad"], "Did you mean 'hand'"),
        (lambda b: GameBatch.from_envs([dealt("matrio"), dealt("conquest")]), "cannot hold both"),
        (lambda b: GameBatch.from_envs([]), "one env or more"),
        (lambda b: GameBatch.from_envs([b]), "env from matrio_env.make"),
        (lambda b: play_out(b.take(None, autoreset=True)), "autoreset=False"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(call, cause):
    batch = under_way("matrio")
    twin = copy.deepcopy(batch)
    with pytest.raises(InputError, match=cause):
        call(batch)
    assert run(batch, 5) == run(twin, 5)


@pytest.mark.parametrize(
    "use", ["current", "returns", "state", "hidden", "observe", "resample_hidden", "raw_states"]
)
def test_a_batch_that_was_never_dealt_says_so(use):
    with pytest.raises(ResetNeededError):
        getattr(matrio_env.make_batch("conquest", 2), use)()


def test_threads_that_fight_over_one_batch_leave_it_sound():
    batch = started("letter_grid", 512, rounds=3, reuse_buffers=True)

    def meddle(_):
        for _ in range(300):
            with suppress(IllegalActionError):
                batch.step(batch.random_actions())
            batch.put([0], batch.resample_hidden(0, rows=[1]))

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(meddle, range(3)))
    audit(batch)


def test_threads_that_fight_over_one_env_leave_it_sound():
    env = dealt("letter_grid", rounds=40, inventory_size=64, encoder="history")

    def meddle(_):
        for _ in range(400):
            with suppress(InputError, ResetNeededError, IndexError, KeyError):
                env.step(env.legal_actions()[0])
                env.observe("player_0")

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(meddle, range(3)))
    audit(env)


def test_no_attribute_or_returned_array_steers_compiled_code():
    batch = started("letter_grid", reuse_buffers=True, encoder="history")
    twin = pickle.loads(pickle.dumps(batch))
    for owner, name in ((batch, "num_envs"), (batch, "num_players"), (batch.layout, "size")):
        with pytest.raises(AttributeError):
            setattr(owner, name, 10**6)
    batch.options["rounds"] = batch.variant.options["rounds"] = 40
    batch.raw_states()["this_round"] = 99
    step = batch.current()
    step.player += 99
    batch.player[:] = 99
    step.action_mask.shape = (-1, 1)
    actions = twin.random_actions()
    assert np.array_equal(batch.step(actions).observation, twin.step(actions).observation)
    assert np.array_equal(step.action_mask.ravel(), twin.current().action_mask.ravel())


@every_game
def test_a_clone_keeps_its_spaces_generators_and_a_subclasss_own_attributes(game):
    env = dealt(game)
    env.action_space("player_1").seed(3)
    env.notes = [1]
    twin, before = env.clone(), snapshot(env)
    draws = [[each.action_space("player_1").sample() for _ in range(9)] for each in (env, twin)]
    assert draws[0] == draws[1]
    twin.notes.append(2)
    twin.infos["player_0"]["out"] = True
    future(twin)
    assert (env.notes, snapshot(env), env.actions_taken) == ([1], before, [])
