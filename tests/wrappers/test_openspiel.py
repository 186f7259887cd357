"""The OpenSpiel adapter, under OpenSpiel's own checks and algorithms."""

import copy
import pickle
import time
from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("pyspiel")

import pyspiel
from open_spiel.python import observation, rl_environment
from open_spiel.python import policy as policies
from open_spiel.python.algorithms import exploitability, ismcts, mcts

import matrio_env
from matrio_env import IllegalActionError, InputError, baselines, games
from matrio_env.baselines.solving.survey import has_drawn
from matrio_env.games.variant import Variant
from matrio_env.wrappers.openspiel import as_openspiel_policy, as_policy, load_game
from matrio_env.wrappers.openspiel.games import traits_of
from tests.solving import pennies
from tests.support import dealt, every_game, run_python, short

pytestmark = pytest.mark.extra

TINY = "letter_grid_tiny"
WITHOUT_CHANCE = (TINY, "letter_grid_small")
Kind = pyspiel.GameType


def brief_game(game, seed=0):
    return load_game(game, seed, **dict.fromkeys(short(game), 1))


def walk(state, seed=0):
    """Play at random, pausing before each pick and at the end."""
    generator = np.random.default_rng(seed)
    while not state.is_terminal():
        yield state
        state.apply_action(generator.choice(state.legal_actions()))
    yield state


def played(game, picks, seed=0):
    return next(s for s in walk(game.new_initial_state(), seed) if s.move_number() == picks)


def test_a_missing_library_names_the_extra():
    code = "import sys; sys.modules['pyspiel'] = None; import matrio_env.wrappers.openspiel"
    error = run_python("-c", code).stderr.splitlines()[-1]
    assert "MissingExtraError: This needs pyspiel" in error
    assert 'pip install ".[openspiel]"' in error


@every_game
def test_random_sim_test_passes(game):
    # OpenSpiel cannot serialise a sampled Python game, only its states.
    pyspiel.random_sim_test(brief_game(game), 2, serialize=game in WITHOUT_CHANCE, verbose=False)


@pytest.mark.parametrize(
    ("name", "longest", "lowest", "zero_sum"),
    [
        ("letter_grid_tiny", 10, -1, True),
        ("letter_grid_small", 14, -1, True),
        ("letter_grid", 32, -1, True),
        ("letter_grid(rounds=3)", 96, -1, True),
        ("letter_grid(rounds=40,inventory_size=6)", 1280, -1, True),
        ("matrio", 104, -1 / 3, True),
        ("matrio(lead_two_of_clubs=True)", 104, -1 / 3, True),
        ("conquest", 10**9, -1 / 3, False),
        ("conquest(max_cycles=1)", 10**9, -1 / 3, False),
        ("conquest(max_cycles=1,reward=score)", 10**9, -np.inf, True),
    ],
)
def test_each_game_declares_what_it_is(name, longest, lowest, zero_sum):
    game = pyspiel.load_game(f"matrio_env_{name}")
    kind, modes = game.get_type(), Kind.ChanceMode
    is_sampled = name not in WITHOUT_CHANCE
    assert kind.chance_mode == (modes.SAMPLED_STOCHASTIC if is_sampled else modes.DETERMINISTIC)
    assert ("seed" in kind.parameter_specification) == is_sampled
    assert (game.max_game_length(), game.min_utility()) == (longest, lowest)
    assert (kind.utility == Kind.Utility.ZERO_SUM) == zero_sum


@pytest.mark.parametrize("game", [*WITHOUT_CHANCE, "letter_grid", "matrio"])
def test_play_bears_out_what_a_game_declares(game):
    spiel, batch = load_game(game), matrio_env.make_batch(game, 256, 0, autoreset=False)
    batch.reset()
    for _ in range(spiel.max_game_length()):
        assert not batch.done.all()
        step = batch.step(batch.random_actions())
    assert step.terminated.all() and np.allclose(batch.returns().sum(axis=1), 0, atol=1e-6)
    assert has_drawn(batch) == (game not in WITHOUT_CHANCE)


UNDECLARED = replace(
    games.find_game(TINY),
    name="undeclared",
    max_picks=None,
    has_chance=True,
    always_has_winner=False,
)


@pytest.mark.parametrize(
    ("entry_point", "traits"),
    [
        (f"{pennies.__name__}:GAME", (False, True, 4)),
        (f"{__name__}:UNDECLARED", (True, False, 10**9)),
    ],
    ids=["small enough to walk", "too large"],
)
def test_a_game_that_declares_nothing_gets_only_what_is_proven(entry_point, traits, monkeypatch):
    monkeypatch.setattr(games, "_ENTRY_POINTS", dict(games._ENTRY_POINTS))
    matrio_env.register_game("outside", entry_point)
    assert traits_of(Variant("outside", {})) == traits


def test_options_are_parameters():
    factions = ["zion", "smith", "merovingian", "architect"]
    game = load_game("conquest", 3, factions=factions, max_cycles=1)
    assert pyspiel.load_game(str(game)).variant.options["factions"] == factions
    with pytest.raises(InputError, match="rounds"):
        pyspiel.load_game("matrio_env_letter_grid(rounds=0)")


@every_game
def test_a_state_follows_the_env(game):
    spiel = brief_game(game, seed=5)
    env = dealt(game, 5, **spiel.variant.options)
    for state in walk(spiel.new_initial_state()):
        if state.history():
            env.step(state.history()[-1])
        assert state.legal_actions() == env.legal_actions()
        for seat, agent in enumerate(env.possible_agents):
            assert state.observation_tensor(seat) == env.observe(agent)["observation"].tolist()
    assert state.env().view() == env.view()
    assert state.returns() == pytest.approx(matrio_env.GameBatch.from_envs([env]).returns()[0])


def test_initial_states_follow_the_seeds_deals_however_many_clones_are_made():
    game, env = load_game("matrio", 7), dealt("matrio", 7)
    for _ in range(3):
        state = game.new_initial_state()
        assert state.clone().env().view() == state.env().view() == env.view()
        assert len(state.information_state_tensor()) == game.information_state_tensor_size()
        state.child(state.legal_actions()[0])
        env.reset()
    assert len({str(load_game("matrio").new_initial_state()) for _ in range(2)}) == 2


@every_game
@pytest.mark.parametrize("picks", [0, 5])
def test_copies_have_the_same_past_and_future(game, picks):
    spiel = brief_game(game)
    state = played(spiel, picks) if picks else spiel.new_initial_state()
    copies = [spiel.deserialize_state(state.serialize()), pickle.loads(pickle.dumps(state))]
    ends = [list(walk(each))[-1] for each in (*copies, copy.deepcopy(state), state.clone(), state)]
    assert len({(str(end), end.history_str(), *end.returns()) for end in ends}) == 1
    assert ends[0].information_state_string(1) == state.information_state_string(1)
    assert str(pickle.loads(pickle.dumps(spiel)).new_initial_state()) == str(
        spiel.new_initial_state()
    )


@pytest.mark.parametrize(("game", "deals"), [(TINY, 60), ("letter_grid", 4), ("matrio", 2)])
def test_information_states_are_equal_exactly_when_the_envs_and_the_observations_are(game, deals):
    pairs = set()
    for seed in range(deals):
        for state in walk(load_game(game, 0).new_initial_state(), seed):
            for seat in {max(state.current_player(), 0), 1}:
                exact = state.env().information_state(f"player_{seat}")
                exact += np.add(state.observation_tensor(seat), 0).tobytes()
                pairs.add((state.information_state_string(seat), exact))
    assert len(pairs) == len(dict(pairs)) == len({exact for _, exact in pairs})


@every_game
def test_a_string_has_one_tensor_whoever_is_to_move(game):
    spiel, tensors = brief_game(game), {}
    has_history = spiel.get_type().provides_information_state_tensor
    for seed in range(2):
        for state in walk(spiel.new_initial_state(), seed):
            for seat in range(spiel.num_players()):
                seen = state.observation_tensor(seat)
                recalled = state.information_state_tensor(seat) if has_history else seen
                assert tensors.setdefault((seat, state.observation_string(seat)), seen) == seen
                assert (
                    tensors.setdefault(state.information_state_string(seat), recalled) == recalled
                )


@every_game
def test_every_seat_has_an_information_state_in_a_resampled_state(game):
    sampler = np.random.default_rng(0).random
    world = played(brief_game(game), 4).resample_from_infostate(0, sampler)
    before = world.information_state_string(1)
    while world.move_number() < 3 or world.information_state_string(1) == before:
        world.apply_action(world.legal_actions()[0])
    again = (
        world.resample_from_infostate(1, sampler),
        world.clone(),
        pickle.loads(pickle.dumps(world)),
    )
    assert {each.information_state_string(1) for each in again} == {
        world.information_state_string(1)
    }


@every_game
def test_resampling_changes_only_what_the_player_cannot_see(game):
    state, generator = played(brief_game(game), 7), np.random.default_rng(0)
    for seat in range(state.num_players()):
        worlds = [state.resample_from_infostate(seat, generator.random) for _ in range(6)]
        assert len({str(world) for world in worlds}) > 1
        for world in worlds:
            assert world.history() == []
            for shown in ("information_state_string", "observation_string", "observation_tensor"):
                assert getattr(world, shown)(seat) == getattr(state, shown)(seat)


def test_observers_and_the_rl_environment_work():
    game = load_game("letter_grid", 0)
    state, observer = played(game, 3), observation.make_observation(game)
    observer.set_from(state, 0)
    assert observer.tensor.tolist() == pyspiel.State.observation_tensor(state, 0)
    assert observer.dict["hand"].sum() == 3
    public = pyspiel.IIGObservationType(True, False, pyspiel.PrivateInfoType.NONE)
    assert observation.make_observation(game, public) is None
    env = rl_environment.Environment(game)
    step = env.reset()
    while not step.last():
        step = env.step(step.observations["legal_actions"][step.current_player()][:1])
    assert sorted(step.rewards) == [-1, 1]


def test_bad_actions_and_players_are_refused():
    state = load_game(TINY).new_initial_state()
    for action in (0, -2, 10**6):
        with pytest.raises(IllegalActionError):
            state.apply_action(action)
    assert state.history() == []
    for player in (-1, 2):
        for ask in (state.observation_tensor, state.information_state_string):
            with pytest.raises(InputError, match="player"):
                ask(player)
    with pytest.raises(IllegalActionError, match="over"):
        list(walk(state))[-1].apply_action(0)


@every_game
@pytest.mark.parametrize("kind", [ismcts.ISMCTSBot, mcts.MCTSBot])
def test_the_python_bots_play(game, kind):
    spiel, generator = brief_game(game), np.random.RandomState(0)
    evaluator = mcts.RandomRolloutEvaluator(1, generator)
    if kind is mcts.MCTSBot:
        bot = kind(spiel, 1.0, 8, evaluator, random_state=generator)
    else:
        bot = kind(spiel, evaluator, 1.0, 8, random_state=generator)
    state, picks = spiel.new_initial_state(), 0
    while not state.is_terminal():
        is_bots = state.current_player() == 0
        action = bot.step(state) if is_bots else generator.choice(state.legal_actions())
        assert action in state.legal_actions()
        state.apply_action(action)
        picks += is_bots
    assert picks and sum(state.returns()) == pytest.approx(0)


class Counting(baselines.WeighingPolicy):
    """It favours the first legal action more with each turn that it remembers."""

    memory_size = 1

    def distribution(self, turns):
        turns.memory += 1
        weights = turns.action_mask.astype(float)
        weights[np.arange(len(turns)), weights.argmax(axis=1)] += turns.memory[:, 0]
        return baselines.Opinion(weights / weights.sum(axis=1, keepdims=True))


@pytest.mark.parametrize("game", [TINY, "letter_grid"])
@pytest.mark.parametrize("name", ["heuristic", Counting])
def test_our_policy_gives_openspiel_its_own_chances(game, name):
    spiel, env, ours = load_game(game, 0), dealt(game), baselines.load_policy(name, game, 0)
    state, theirs = spiel.new_initial_state(), as_openspiel_policy(name, spiel, 0)
    while legal := state.legal_actions():
        chances = ours.opinion(env).probabilities[0]
        assert theirs(state) == pytest.approx({action: chances[action] for action in legal})
        state.apply_action(legal[-1])
        env.step(legal[-1])


class Peeking(policies.Policy):
    """Its chances depend on the whole state."""

    def action_probabilities(self, state, player_id=None):
        legal = state.legal_actions()
        weights = np.random.default_rng(list(str(state).encode())).dirichlet(np.ones(len(legal)))
        return dict(zip(legal, weights, strict=True))


@pytest.mark.parametrize("game", [TINY, "letter_grid", "matrio"])
def test_an_openspiel_policy_sees_nothing_hidden(game):
    spiel = load_game(game, 0)
    policy, env = as_policy(Peeking(spiel, [0]), game), played(spiel, 5).env()
    worlds = [env, *(env.resample_hidden(env.agent_selection, seed) for seed in range(5))]
    assert len({policy.opinion(world).probabilities.tobytes() for world in worlds}) == 1


def test_a_policy_is_the_same_after_crossing_both_ways():
    spiel = load_game("matrio", 0)
    policy = as_policy(as_openspiel_policy("heuristic", spiel), "matrio")
    env, original = played(spiel, 20).env(), baselines.load_policy("heuristic", "matrio")
    assert policy.opinion(env).probabilities == pytest.approx(original.opinion(env).probabilities)
    assert baselines.evaluate("matrio", policy, "random", games=8).win_rate > 0.25


def test_as_policy_refuses_what_it_cannot_play_soundly():
    uniform = policies.UniformRandomPolicy(load_game("letter_grid"))
    with pytest.raises(InputError, match="no history encoder"):
        as_policy(uniform, "conquest")
    with pytest.raises(InputError, match="is for"):
        as_policy(uniform, "letter_grid").act(dealt("letter_grid", rounds=2))
    with pytest.raises(InputError, match="action_probabilities"):
        as_policy("random", TINY)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["random", "heuristic"])
def test_openspiels_nash_conv_equals_ours(name):
    game, start = pyspiel.load_game("matrio_env_letter_grid_tiny"), time.process_time()
    is_uniform = name == "random"
    policy = policies.UniformRandomPolicy(game) if is_uniform else as_openspiel_policy(name, game)
    theirs = float(exploitability.nash_conv(game, policy))
    seconds, ours = time.process_time() - start, baselines.exploitability(TINY, name).nash_conv
    print(f"{name}: OpenSpiel {theirs} in {seconds:.1f} CPU seconds, ours {ours}")
    assert theirs == pytest.approx(ours, rel=0, abs=1e-9)


@pytest.mark.slow
def test_outcome_sampling_mccfr_learns_the_tiny_game():
    solver, found = pyspiel.OutcomeSamplingMCCFRSolver(load_game(TINY), seed=0), []
    for iterations in (3000, 27_000):
        for _ in range(iterations):
            solver.run_iteration()
        policy = as_policy(solver.average_policy(), TINY)
        found.append(baselines.exploitability(TINY, policy).exploitability)
    # With 14,168 information states, one sampled game at a time is slow to get much lower.
    assert found[1] < found[0] - 0.15


def test_a_policy_that_only_draws_actions_is_refused():
    rng = np.random.default_rng(0)

    def drawing(observation, masks):
        return (masks * (1 + rng.random(masks.shape))).argmax()

    game = load_game(TINY)
    with pytest.raises(InputError, match="needs exact probabilities"):
        as_openspiel_policy(drawing, game).action_probabilities(game.new_initial_state())
