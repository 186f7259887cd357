"""Two games that a seat cannot tell apart give that seat the same replay, byte for byte."""

from dataclasses import replace

import numpy as np
import pytest

from matrio_env import GameRecord
from matrio_env.baselines import Policy
from matrio_env.drawing.svg import svg_of
from matrio_env.formats.narration import tell
from matrio_env.games import find_game
from matrio_env.viewing import save_replay
from matrio_env.viewing.replay import page_of
from tests.support import dealt, every_distinct_game, play_to_the_end, take
from tests.viewing.support import frames_in, recorded


class Gossip(Policy):
    """Its own generator is moved on by every decision that it is shown, and it has a memory."""

    memory_size, opinion_draws = 1, 3

    def __init__(self, game, seed):
        super().__init__(game, seed)
        self.generator = np.random.default_rng(0)

    def choose(self, turns):
        turns.memory += turns.observation.sum()
        self.generator.random(int(abs(turns.memory[0, 0])) % 7)
        return (turns.action_mask * (1 + self.generator.random(turns.action_mask.shape))).argmax(1)


def played(game, position, *actions, seed=0, **options):
    env = dealt(game, seed, position, **options)
    take(env, *actions)
    return env


def with_a_card_swapped(record, one, other):
    """The same moves, in a deal in which two seats have exchanged a card that they never play."""
    hands = next(record.steps()).view()["hands"]
    first, second = (min(set(hands[seat]) - set(record.actions)) for seat in (one, other))
    swap = {first: second, second: first}
    position = {"hands": [[swap.get(card, card) for card in hand] for hand in hands]}
    return [played("matrio", each, *record.actions) for each in ({"hands": hands}, position)]


def matrio_hands():
    env = dealt("matrio")
    for _ in range(10):
        env.step(env.legal_actions()[-1])
    return 0, *with_a_card_swapped(GameRecord.of(env), 1, 2)


def matrio_discards_at_the_end():
    games = (play_to_the_end(dealt("matrio", seed), "heuristic") for seed in range(500))
    env = next(each for each in games if len(each.view()["out"]) == 2)
    return env.view()["winners"][0], *with_a_card_swapped(GameRecord.of(env), *env.view()["out"])


def matrio_picked_or_not():
    seat, one, other = matrio_hands()
    assert other.view()["to_move"] != seat
    other.step(other.legal_actions()[0])
    return seat, one, other


DECK = ["1A", "2B", "3C", "4AB", "5AC", "6BC"]


def letter_grid_decks_and_labels():
    return 0, *(
        played("letter_grid", {"inventories": [DECK, theirs]}, *DECK, *theirs, "ABC", labels)
        for theirs, labels in ((DECK, "ABC"), (["9A", *DECK[:0:-1]], "CAB"))
    )


def letter_grid_reserves_at_the_end():
    record = GameRecord.of(play_to_the_end(played("letter_grid", {"inventories": [DECK] * 2})))
    return 0, *(
        played("letter_grid", {"inventories": [DECK, [*DECK, spare]]}, *record.actions)
        for spare in ("9A", "8B")
    )


def tiny_labels():
    envs = [played("letter_grid_tiny", None, labels, "ABC") for labels in ("ABC", "BCA")]
    for env in envs * 4:
        env.step(env.legal_actions()[0])
    return 1, *envs


def conquest_half_picked_trio():
    position = {"agents": [{"a1": 3}, {"h8": 3}, {}, {}], "active": 0, "phase": "mission"}
    trio = position | {"hands": [["2S", "3S"], ["7S", "7D", "7C"], [], []], "active": 1}
    other = trio | {"hands": [["2S", "3S"], ["9S", "JD", "4C"], [], []]}
    return 0, played("conquest", trio, "trio", "7S", "7D"), played("conquest", other)


def forfeited(pair):
    def after_forfeit():
        seat, *envs = pair()
        for env in envs:
            env.forfeit()
        return seat, *envs

    after_forfeit.__name__ = f"{pair.__name__}_forfeited"
    return after_forfeit


UNFINISHED = [
    matrio_hands,
    matrio_picked_or_not,
    letter_grid_decks_and_labels,
    tiny_labels,
    conquest_half_picked_trio,
]
SHORT = [matrio_picked_or_not, tiny_labels, conquest_half_picked_trio]
FINISHED = [matrio_discards_at_the_end, letter_grid_reserves_at_the_end]


@pytest.mark.parametrize("pair", [*UNFINISHED, *map(forfeited, UNFINISHED), *FINISHED])
def test_games_that_a_seat_cannot_tell_apart_give_it_the_same_bytes(pair, tmp_path):
    seat, *envs = pair()
    assert len({env.information_state(f"player_{seat}") for env in envs}) == 1
    assert envs[0].view() != envs[1].view()
    replays = [("game.html", each) for each in (None, Gossip, "search,simulations=4")]
    # A long game's GIF takes seconds.
    for name, policy in replays + [("game.gif", None)] * (pair in SHORT):
        written = set()
        for env in envs:
            save_replay(GameRecord.of(env), tmp_path / name, policy, seat)
            written.add((tmp_path / name).read_bytes())
        assert len(written) == 1, (name, policy)


@every_distinct_game
def test_a_seats_page_is_its_track_of_the_spectators_less_the_unseen_picks(game):
    record = recorded(game, **{"max_cycles": 1} if game == "conquest" else {})

    def steps_shown(frames, track):
        layers, told = {}, []
        for changes, words in zip(track["changes"], track["words"], strict=True):
            layers.update(zip(changes[::2], changes[1::2], strict=True))
            picture = svg_of("".join(frames["pieces"][piece] for piece in layers.values()))
            told += [(picture, frames["pieces"][words])] * bool(changes or frames["pieces"][words])
        return told

    whole, own = (frames_in(page_of(record, "heuristic", seat)) for seat in (None, 1))
    (track,) = own["tracks"]
    assert steps_shown(own, track) == steps_shown(whole, whole["tracks"][2])
    assert own["scores"][-1] == whole["scores"][-1]
    assert [each["played"] for each in own["opinions"] if each] == [
        each["played"] for each in whole["opinions"] if each["seat"] == 1
    ]


def test_a_game_without_narration_does_not_tell_of_a_secret_pick():
    seat, one, other = matrio_picked_or_not()
    game, agent = replace(find_game("matrio"), narrate=None), f"player_{seat}"
    assert tell(game, one.view(agent), "AS", other.view(agent)) == ""
