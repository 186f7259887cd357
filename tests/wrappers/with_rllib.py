"""The tests that test_rllib.py runs once Ray is on loopback. Pytest does not collect them alone."""

import copy
import functools
from collections import defaultdict

import gymnasium
import numpy as np
import pytest

from tests.ray_loopback import on_loopback

if not on_loopback():
    pytest.skip("ray must be started through tests.ray_loopback", allow_module_level=True)

from ray.rllib.connectors.env_to_module import MeanStdFilter
from ray.rllib.core.rl_module.rl_module import RLModule
from ray.rllib.env.env_context import EnvContext
from ray.rllib.env.multi_agent_episode import MultiAgentEpisode
from ray.rllib.env.vector.sync_vector_multi_agent_env import SyncVectorMultiAgentEnv
from ray.rllib.utils.pre_checks.env import check_multiagent_environments
from torch.nn.utils import parameters_to_vector

from matrio_env import IllegalActionError, InputError
from matrio_env.baselines import evaluate
from matrio_env.wrappers import ShapedRewards
from matrio_env.wrappers.rllib import LEARNER, MultiAgentGame, SingleSeatGame, as_policy, ppo_config
from tests.support import GAMES, dealt, every_distinct_game, frozen, is_done
from tests.wrappers.replay import (
    OPTIONS,
    Stored,
    assert_covers_every_ending,
    replay,
    replay_one_seat,
)
from tests.wrappers.support import STAGED

SEED = 7


def stored(episode):
    """The transitions in one agent's piece of an episode."""
    seen = [episode.get_observations(step)["observations"] for step in range(len(episode) + 1)]
    ended = [step == len(episode) - 1 and episode.is_terminated for step in range(len(episode))]
    return list(map(Stored, seen, episode.get_actions(), episode.get_rewards(), seen[1:], ended))


def by_seat(episodes):
    seats = defaultdict(list)
    for episode in episodes:
        for agent, own in episode.agent_episodes.items():
            seats[int(agent.removeprefix("player_"))] += stored(own)
    return seats


def build(game, runners, **options):
    def keep(env_runner, samples, **_):
        vars(env_runner).setdefault("kept", []).extend(copy.deepcopy(samples))

    config = ppo_config(game, **options).debugging(seed=SEED).callbacks(on_sample_end=keep)
    config.env_runners(num_env_runners=runners).rl_module(model_config={"fcnet_hiddens": [16]})
    config.training(train_batch_size_per_learner=200 * max(runners, 1), num_epochs=1)
    return config.fault_tolerance(restart_failed_env_runners=False).build_algo()


@every_distinct_game
def test_two_remote_runners_store_each_seats_own_transitions(game):
    options = OPTIONS.get(game, {})
    algorithm = build(game, 2, **options)
    before = parameters_to_vector(algorithm.get_module(LEARNER).parameters())
    for _ in range(3):
        assert np.isfinite(algorithm.train()["learners"][LEARNER]["total_loss"])
    runners = algorithm.env_runner_group.foreach_env_runner(
        lambda runner: (runner._seed + runner.worker_index * 2**32, runner.kept),
        local_env_runner=False,
    )
    assert len({seed for seed, _ in runners}) == 2
    for seed, kept in runners:
        assert replay(game, seed, by_seat(kept), **options)["games"] >= 2
    assert not parameters_to_vector(algorithm.get_module(LEARNER).parameters()).equal(before)
    assert evaluate(game, as_policy(algorithm, game), games=8, options=options).games == 8
    algorithm.stop()


@every_distinct_game
def test_one_seat_stores_its_payoffs(game):
    options = {"opponents": "heuristic", **OPTIONS.get(game, {})}
    algorithm = build(game, 0, **options)
    algorithm.train()
    runner = algorithm.env_runner
    picks = [pick for episode in runner.kept for pick in stored(episode)]
    assert replay_one_seat(game, runner._seed, picks, **options)
    assert evaluate(game, as_policy(algorithm, game), games=4, options=OPTIONS.get(game)).games == 4
    algorithm.stop()


def play(env, games, choose):
    """RLlib's own records of some games, cut into pieces as an env runner cuts them."""
    pieces = []
    for number in range(games):
        observations, infos = env.reset(seed=None if number else SEED)
        episode = MultiAgentEpisode(agent_to_module_mapping_fn=lambda *_: LEARNER)
        episode.add_env_reset(observations=observations, infos=infos)
        while not episode.is_done:
            if episode.env_t % 50 == 49:
                pieces.append(episode)
                episode = episode.cut(len_lookback_buffer=1)
            (agent,) = episode.get_agents_to_act()
            actions = {agent: choose(observations[agent]["action_mask"])}
            observations, rewards, terminateds, truncateds, infos = env.step(actions)
            flags = {"terminateds": terminateds, "truncateds": truncateds}
            episode.add_env_step(observations, actions, rewards, infos, **flags)
        assert terminateds["__all__"] != truncateds["__all__"]
        pieces.append(episode)
    return by_seat(pieces)


@every_distinct_game
def test_rllibs_episodes_keep_every_ending(game):
    options, generator = OPTIONS.get(game, {}), np.random.default_rng(0)
    env = MultiAgentGame({"game": game, **options})
    seats = play(env, 20, lambda mask: generator.choice(mask.nonzero()[0]))
    seen = replay(game, SEED, seats, **options)
    assert seen["games"] == 20
    assert_covers_every_ending(game, seen)


def test_a_seat_that_never_moved_keeps_its_reward():
    env = MultiAgentGame({"game": "matrio", "on_illegal": "forfeit"})
    seen = replay("matrio", SEED, play(env, 2, np.argmin), on_illegal="forfeit")
    assert (seen["games"], seen["never moved"]) == (2, 6)


@every_distinct_game
def test_each_seat_is_paid_its_shaping(game):
    options, shaping = OPTIONS.get(game, {}), {"shaping": 2.0, "gamma": 0.9}
    seats = play(MultiAgentGame({"game": game, **options, **shaping}), 1, np.argmax)
    table = ShapedRewards(dealt(game, SEED, leave_when_out=True, **options), **shaping)
    paid = defaultdict(list)
    for agent in table.agent_iter():
        paid[agent].append(table.last()[1])
        table.step(None if is_done(table) else table.legal_actions()[0])
    for seat, picks in seats.items():
        expected = paid[f"player_{seat}"][1:]
        assert [pick.reward for pick in picks] == pytest.approx(expected, abs=1e-5)
    assert any(any(rewards[:-1]) for rewards in paid.values())


def test_ppo_discounts_as_the_shaping_does():
    assert ppo_config("matrio", shaping=1.0, gamma=0.9).gamma == 0.9


@pytest.mark.parametrize(
    ("kind", "vector"),
    [(MultiAgentGame, SyncVectorMultiAgentEnv), (SingleSeatGame, gymnasium.vector.SyncVectorEnv)],
)
def test_runners_with_several_envs_share_no_game(kind, vector):
    deals = set()
    for runner in (1, 2):
        make = functools.partial(kind, EnvContext({"game": "matrio"}, worker_index=runner))
        # An env runner adds its number to the seed, and its vector env adds each env's.
        shown, _ = vector([make] * 2).reset(seed=SEED + runner)
        envs = shown if kind is MultiAgentGame else shown["observations"]
        deals |= {repr(frozen(one)) for one in envs}
    assert len(deals) == 4


def test_the_pre_check_passes_and_an_illegal_action_still_raises():
    for game in GAMES:
        env = MultiAgentGame({"game": game})
        check_multiagent_environments(env)
        ((agent, observed),) = env.reset()[0].items()
        with pytest.raises(IllegalActionError):
            env.step({agent: observed["action_mask"].argmin()})


def test_reset_takes_a_position_and_render_shows_it():
    env = MultiAgentGame({"game": "conquest", "render_mode": "ansi"})
    shown, table = env.reset(seed=SEED, options=STAGED)[0], dealt("conquest", SEED, STAGED)
    assert np.array_equal(shown["player_1"]["observations"], table.last()[0]["observation"])
    assert (env.render(), env.np_random_seed) == (table.render(), SEED)


def test_a_policy_records_its_live_weights_and_leaves_the_mode_alone():
    algorithm = build("matrio", 0)
    module, policy = algorithm.get_module(LEARNER).train(), as_policy(algorithm, "matrio")
    before = evaluate("matrio", policy, games=4).settings
    assert module.training
    assert (
        evaluate("matrio", as_policy(copy.deepcopy(module), "matrio"), games=4).settings == before
    )
    algorithm.train()
    assert evaluate("matrio", policy, games=4).settings != before
    algorithm.stop()


def test_a_module_plays_with_the_encoder_that_it_trained_on():
    algorithm, env = build("matrio", 0, encoder="compact"), dealt("matrio")
    named = as_policy(algorithm, "matrio", encoder="compact")
    assert frozen(as_policy(algorithm, "matrio").opinion(env)) == frozen(named.opinion(env))
    with pytest.raises(InputError, match="trained on the encoder 'compact', not 'flat'"):
        as_policy(algorithm, "matrio", encoder="flat")
    with pytest.raises(InputError, match="another game"):
        as_policy(algorithm, "letter_grid")
    algorithm.stop()


def test_what_as_policy_would_misplay_is_refused():
    config = ppo_config("matrio", opponents="random").env_runners(
        num_env_runners=0, env_to_module_connector=lambda *_, **__: MeanStdFilter()
    )
    whole = build("matrio", 0, opponents="random", whole_moves=True)
    for algorithm, cause in ((config.build_algo(), "connector"), (whole, "whole moves")):
        with pytest.raises(InputError, match=cause):
            as_policy(algorithm, "matrio")
        algorithm.stop()


@pytest.mark.parametrize("options", [{}, {"opponents": "random"}])
def test_neighbouring_seeds_share_no_envs_games(options):
    def seeds_under(seed):
        config = ppo_config("matrio", **options).debugging(seed=seed)
        algorithm = config.env_runners(num_env_runners=0, num_envs_per_env_runner=3).build_algo()
        algorithm.env_runner.sample(num_timesteps=3)
        envs = algorithm.env_runner.env.unwrapped.envs
        algorithm.stop()
        return [env.unwrapped.np_random_seed for env in envs]

    first = seeds_under(0)
    assert len({*first, *seeds_under(1)}) == 6 and first == seeds_under(0)


def test_a_checkpoint_plays_as_the_algorithm_does(tmp_path):
    algorithm = build("matrio", 0, encoder="planes")
    algorithm.train()
    algorithm.get_module(LEARNER).save_to_path(tmp_path)
    live, loaded = (
        as_policy(trained, "matrio", encoder="planes").opinion(dealt("matrio")).probabilities
        for trained in (algorithm, RLModule.from_checkpoint(tmp_path))
    )
    assert np.array_equal(live, loaded)
    algorithm.stop()


@pytest.mark.parametrize(
    ("options", "cause"), [({"seed": 1}, "config.debugging"), ({"rewrd": "win"}, "'reward'")]
)
def test_bad_options_fail_before_any_runner_starts(options, cause):
    with pytest.raises(InputError, match=cause):
        ppo_config("matrio", **options)


@pytest.mark.parametrize(
    ("encoder", "options"), [("actions", {}), ("actions", {"opponents": "random"}), ("moves", {})]
)
def test_an_encoder_with_rows_trains_the_shared_scorer(encoder, options):
    algorithm = build("matrio", 0, encoder=encoder, **options)
    scorer = (algorithm.get_module(LEARNER) or algorithm.get_module()).scorer
    before = [parameters_to_vector(layer.parameters()) for layer in (scorer.score, scorer.value)]
    algorithm.train()
    for layer, earlier in zip((scorer.score, scorer.value), before, strict=True):
        assert (parameters_to_vector(layer.parameters()) != earlier).any()
    assert evaluate("matrio", as_policy(algorithm, "matrio", encoder=encoder), games=8).games == 8
    algorithm.stop()
