"""Letter Grid's rules, one test each, on staged positions."""

from collections import Counter
from itertools import permutations, product

import numpy as np
import pytest
from gymnasium import spaces

import matrio_env
from matrio_env import IllegalActionError
from matrio_env.baselines import evaluate, load_policy

DECKS = [["6A", "4B", "4C", "2ABC", "1C", "9BC"], ["1A", "2B", "2C", "3AB", "4AC", "8B"]]
INVENTORIES = [[*DECKS[0], "7A", "7A"], [*DECKS[1], "5ABC", "9A"]]
# The post's labels. In player_0's frame, BB is r1c2, CC is r2c3 and AA is r3c1.
LABELS = ["ABC", "ACB"]
READY = {"inventories": INVENTORIES, "decks": DECKS, "labels": LABELS, "starter": 0}
LABELLINGS = ["".join(order) for order in permutations("ABC")]
SQUARES = [f"r{row}c{column}" for row in "123" for column in "123"]


def staged(position=READY, seed=0, **options):
    env = matrio_env.make("letter_grid", render_mode="ansi", **options)
    env.reset(seed=seed, options=position)
    return env


def play(env, names):
    for name in names.split() if isinstance(names, str) else names:
        env.step(env.parse_action(name))
    return env


def legal(env):
    return {env.action_name(action) for action in env.legal_actions()}


def seen(env, agent):
    return env.observe(agent)["observation"]


def board(text):
    """Nine entries such as `0:6A`, or `.` for an empty square, in player_0's frame."""
    squares = [
        None if entry == "." else {"seat": int(entry[0]), "card": entry[2:]}
        for entry in text.split()
    ]
    return [squares[:3], squares[3:6], squares[6:]]


def finished(text, last_move, seed=0, **options):
    return play(staged({**READY, "board": board(text)}, seed, **options), last_move)


# player_0 holds all three squares that count once the last move is made.
SWEEP = "1:1A 0:4B 1:2B   0:1C 1:2C 0:4C   . 0:2ABC 1:3AB", "6A r3c1"


def play_round(env, winner):
    """One whole round in which `winner` takes two or three of the squares that count."""
    view, diagonal = env.view(), {"r1c1", "r2c2", "r3c3"}
    challenger = f"player_{view['challenger']}"
    while (now := env.view())["round"] == view["round"] and now["status"] == "running":
        choices = sorted(legal(env))
        is_challenger, is_winner = env.agent_selection == challenger, now["to_move"] == winner
        if now["phase"] == "labels":
            choices = ["ABC" if is_challenger else "CBA"]
        elif now["phase"] == "square":
            counting = diagonal if is_challenger else {"r3c1", "r2c2", "r1c3"}
            choices.sort(key=lambda square: (square in counting) != is_winner)
        play(env, choices[:1])
    return env


def match(rounds, size=8, **options):
    """Every card is worth the same wherever it lies, so whoever holds more squares wins."""
    return staged({"inventories": [["3ABC"] * size] * 2}, rounds=rounds, **options)


def test_inventories_are_drawn_uniformly_with_replacement_from_63_kinds():
    batch = matrio_env.make_batch("letter_grid", num_envs=315, seed=0)
    batch.reset()
    inventories = [cards for env in range(315) for cards in batch.view(env)["inventories"]]
    copies = Counter(card for cards in inventories for card in cards)
    letters = ("A", "B", "C", "AB", "AC", "BC", "ABC")
    assert set(copies) == {f"{number}{each}" for number in range(1, 10) for each in letters}
    assert 60 < min(copies.values()) <= max(copies.values()) < 140
    assert {len(cards) for cards in inventories} == {10}
    assert any(len(set(cards)) < 10 for cards in inventories)


def test_inventory_size_sets_the_number_of_cards():
    assert [len(cards) for cards in staged(None, inventory_size=7).view()["inventories"]] == [7, 7]


def test_a_deck_takes_each_card_only_as_often_as_it_is_owned():
    env = staged({"inventories": INVENTORIES})
    assert legal(env) == set(INVENTORIES[0])
    assert "7A" in legal(play(env, "7A"))
    with pytest.raises(IllegalActionError, match="no 7A left"):
        play(env, "7A 7A")


def test_the_challenger_is_first_to_choose_a_deck_and_first_to_label():
    env, turns = staged({"inventories": INVENTORIES}), []
    for name in (*DECKS[0], *DECKS[1], *LABELS):
        turns.append((env.view()["phase"], env.view()["to_move"]))
        play(env, name)
    assert turns == [("deck", 0)] * 6 + [("deck", 1)] * 6 + [("labels", 0), ("labels", 1)]


def test_labels_use_each_letter_once():
    assert legal(staged({"decks": DECKS})) == set(LABELLINGS)


@pytest.mark.parametrize(("first", "starters"), [("challenger", [0, 1]), ("challenged", [1, 0])])
def test_first_names_the_role_that_starts_each_round(first, starters):
    view = play_round(play_round(match(2, first=first), 0), 1).view()
    assert [view["earlier_rounds"][0]["starter"], view["starter"]] == starters


def test_a_coin_is_tossed_after_the_labels():
    env, starters = staged(), []
    for seed in range(400):
        env.reset(seed=seed, options={"decks": DECKS, "labels": ["ABC", None]})
        assert env.view()["starter"] is None
        starters.append(play(env, "ABC").view()["starter"])
    assert np.mean(starters) == pytest.approx(0.5, abs=0.08)


def test_only_an_unplayed_deck_card_may_be_placed():
    env = play(staged(), "6A r1c1 1A r1c1")
    assert legal(env) == set(DECKS[0]) - {"6A"}
    with pytest.raises(IllegalActionError, match="not among the unplayed cards"):
        play(env, "7A")


def test_a_card_goes_only_on_an_empty_square():
    env = play(staged(), "6A r2c1 1A")
    assert legal(env) == set(SQUARES) - {"r2c1"}
    with pytest.raises(IllegalActionError, match="empty square"):
        play(env, "r2c1")


def test_the_starter_places_five_cards_and_the_other_four():
    view = play_round(match(1, first="challenged"), 0).view()
    placed = sorted((entry["turn"], entry["seat"]) for row in view["board"] for entry in row)
    assert [seat for _, seat in placed] == [1, 0, 1, 0, 1, 0, 1, 0, 1]


def test_the_challenged_player_sees_the_rows_reversed_and_the_columns_in_order():
    env = play(staged(encoder="dict"), "6A r1c2 1A")
    assert set(SQUARES) - legal(env) == {"r3c2"}
    play(env, "r1c1")
    for agent, six, one in (("player_0", 1, 6), (None, 1, 6), ("player_1", 7, 0)):
        cards = [entry and entry["card"] for row in env.view(agent)["board"] for entry in row]
        assert (cards.index("6A"), cards.index("1A")) == (six, one)
    assert seen(env, "player_0")["owners"].argmax(axis=1).tolist() == [1, 6]
    assert seen(env, "player_1")["owners"].argmax(axis=1).tolist() == [0, 7]


def test_the_posts_rows_a_c_b_face_the_challenger_as_b_c_a():
    def rows(agent):
        lines = staged().render(agent).splitlines()
        return "".join(line[3] for line in lines if line[:2] in ("r1", "r2", "r3"))

    assert (rows("player_1"), rows(None), rows("player_0")) == ("ACB", "BCA", "???")


@pytest.mark.parametrize(("card", "points", "winner"), [("6A", 12, 0), ("4B", 4, 1)])
def test_the_posts_cards_on_aa_and_points_before_squares(card, points, winner):
    env = finished("0:4C 1:2B 0:1C   0:2ABC 0:9BC 1:2C   . 1:1A 1:3AB", f"{card} r3c1")
    assert env.view()["result"]["points"] == [points, 8]
    assert env.view()["winners"] == [winner]


def test_the_posts_tie_goes_to_bb_and_cc_over_aa_alone():
    decks = [["4B", *["9A"] * 5], ["1B", "1C", *["9A"] * 4]]
    squares = board("0:9A 1:1B 0:9A   0:9A 0:9A 1:1C   . 1:9A 1:9A")
    env = play(staged({"decks": decks, "labels": LABELS, "board": squares}), "4B r3c1")
    assert env.view()["result"]["points"] == [4, 4]
    assert env.rewards == {"player_0": -1, "player_1": 1}


def test_exactly_the_squares_whose_letters_agree_score_under_every_labelling():
    decks = [["1A", "2B", "3C", "5AB", "9ABC", "1B"], ["4AC", "6BC", "7A", "8C", "1C", "1C"]]
    text = "0:1A 1:4AC 0:2B   1:6BC 0:3C 1:7A   0:5AB 1:8C"
    env = staged()
    for columns, rows in product(LABELLINGS, repeat=2):
        position = {"decks": decks, "labels": [columns, rows], "board": board(text + " .")}
        env.reset(seed=0, options=position)
        points = [0, 0]
        for square, entry in enumerate([*text.split(), "0:9ABC"]):
            if (letter := columns[square % 3]) == rows[2 - square // 3]:
                points[int(entry[0])] += int(entry[2]) * (2 if letter in entry else 1)
        assert play(env, "9ABC r3c3").view()["result"]["points"] == points


def test_the_stake_is_each_of_the_losers_six_cards_one_time_in_six():
    env, stakes = staged(), Counter()
    for seed in range(900):
        env.reset(seed=seed, options={**READY, "board": board(SWEEP[0])})
        stakes[play(env, SWEEP[1]).view()["result"]["stake"]] += 1
    assert set(stakes) == set(DECKS[1])
    # 20.5 is the 99.9% point of chi-squared with five degrees of freedom.
    assert sum((times - 150) ** 2 / 150 for times in stakes.values()) < 20.5


def test_only_the_stake_changes_hands_and_score_pays_its_number():
    env = finished(*SWEEP, reward="score")
    stake, after = env.view()["result"]["stake"], env.view()["inventories"]
    assert sorted(after[0]) == sorted([*INVENTORIES[0], stake])
    assert sorted([*after[1], stake]) == sorted(INVENTORIES[1])
    assert env.rewards == {"player_0": int(stake[0]), "player_1": -int(stake[0])}


def test_the_next_round_swaps_the_roles_and_the_frames_and_keeps_the_inventories():
    env = finished(*SWEEP, rounds=2, first="challenger")
    stake = env.view()["earlier_rounds"][0]["result"]["stake"]
    assert env.rewards == {"player_0": 0, "player_1": 0}
    assert (env.view()["challenger"], env.agent_selection) == (1, "player_1")
    assert legal(env) == set(INVENTORIES[1]) - {stake}
    play(env, [*sorted(legal(env) - {"9A"}), stake, *DECKS[0][:5], *LABELS, "5ABC", "r1c1"])
    assert env.view()["board"][0][0]["card"] == "5ABC"
    assert env.view("player_0")["board"][2][0]["card"] == "5ABC"


@pytest.mark.parametrize(
    ("victors", "winners", "rewards", "net"),
    [([1, 1, 0], [1], [-1, 1], [-3, 3]), ([0, 1], [0, 1], [0, 0], [0, 0])],
)
def test_more_rounds_win_the_match_and_equal_counts_share_it(victors, winners, rewards, net):
    for reward, paid in (("win", rewards), ("score", net)):
        env = match(len(victors), reward=reward)
        for victor in victors:
            play_round(env, victor)
        assert env.view()["winners"] == winners
        assert list(env.rewards.values()) == paid


def test_a_player_short_of_six_cards_when_a_round_is_due_loses_the_match():
    view = play_round(play_round(match(9, size=7), 1), 1).view()
    assert (view["round"], view["inventory_sizes"], view["winners"]) == (2, [5, 9], [1])


def test_a_forfeit_costs_as_much_as_losing_a_nine_in_every_round():
    env = play(match(3, reward="score", on_illegal="forfeit"), "r1c1")
    assert env.rewards == {"player_0": -27, "player_1": 27}


def test_the_starter_wins_57_4_percent_of_random_rounds():
    batch = matrio_env.make_batch("letter_grid", num_envs=10_000, seed=0, first="challenged")
    batch.reset()
    steps = (batch.step(batch.random_actions()) for _ in range(32 * 5))
    rewards = np.concatenate([step.rewards[step.terminated, 1] for step in steps])
    assert len(rewards) == 50_000
    assert (rewards > 0).mean() == pytest.approx(0.574, abs=0.009)


def test_the_heuristic_wins_65_percent_against_random_play():
    assert evaluate("letter_grid", "heuristic", "random", games=4000).ci95[0] > 0.65


def test_the_heuristic_takes_its_strongest_cards_and_doubles_the_best():
    policy, env = load_policy("heuristic", "letter_grid", seed=0), staged({"decks": DECKS})
    assert env.action_name(policy.act(staged({"inventories": INVENTORIES}))) == "9BC"
    env.reset(options={**READY, "starter": 1, "picked": "8B"})
    assert env.action_name(policy.act(env)) in ("r3c1", "r3c2", "r3c3")


def test_derived_features_give_the_points_that_a_square_would_score():
    blocks = seen(play(staged(encoder="dict"), "4B r1c2 8B r1c1 6A"), "player_0")
    assert blocks["worth"] * 18 == pytest.approx([0, 8, 0, 0, 0, 0, -8, 0, 0])
    assert blocks["gains"] * 18 == pytest.approx([12, 0, 6, 12, 6, 6, 0, 6, 6])
    assert blocks["leads"] * 18 == pytest.approx([0, 0, 8, 0, 0, -8])


def knowledge(env, agent):
    observed = {key: value.tolist() for key, value in env.observe(agent).items()}
    return observed, env.view(agent), env.render(agent), env.infos[agent], env.agent_selection


def test_the_others_inventory_unplayed_cards_labels_and_pick_are_hidden():
    other = ["1A", *["9C"] * 5]
    changed = {"inventories": [INVENTORIES[0], [*other, "1B", "1B"]], "decks": [DECKS[0], other]}
    moves = "6A r1c1 1A r2c2 4B r1c2"
    one = play(staged(encoder="history"), f"{moves} 8B")
    two = staged({**READY, **changed, "labels": ["ABC", "CBA"]}, encoder="history")
    play(two, f"{moves} 9C")
    assert knowledge(one, "player_0") == knowledge(two, "player_0")
    assert one.resample_hidden("player_0", 1).view() == two.resample_hidden("player_0", 1).view()


def test_scoring_shows_the_labels_and_the_stake_but_no_other_unplayed_card():
    view = finished(*SWEEP).view("player_0")
    assert view["labels"] == LABELS
    assert set(view["shown"][1]) == {"1A", "2B", "2C", "3AB"} - {view["result"]["stake"]}
    assert view["inventories"][1] is view["decks"][1] is view["reserves"][1] is None


def test_cards_seen_in_earlier_rounds_stay_known():
    env = finished(*SWEEP, rounds=2, encoder="dict")
    stake = env.view()["earlier_rounds"][0]["result"]["stake"]
    known = {"6A", "4B", "4C", "2ABC", "1C", stake}
    blocks = seen(env, "player_1")
    assert {env.action_name(card) for card in blocks["their_cards"].nonzero()[0]} == known
    assert LABELLINGS[blocks["their_last_labels"].argmax()] == LABELS[0]
    redrawn = [env.resample_hidden("player_1", seed).view()["inventories"][0] for seed in range(20)]
    assert set.intersection(*map(set, redrawn)) == known


def test_a_card_placed_in_two_rounds_is_not_taken_for_two_cards():
    env = play_round(play_round(match(3, size=20, first="challenger"), 0), 0)
    # player_0 showed five, then won two. player_1 showed five in round 2, then lost one.
    assert [len(cards) for cards in env.view()["shown"]] == [7, 4]


class Recalled(matrio_env.Encoder):
    wants_history = True

    def space(self, layout):
        return spaces.Dict({b.name: spaces.Box(b.low, b.high, b.shape) for b in layout.blocks})

    def encode(self, blocks):
        return dict(blocks)


def test_history_holds_each_round_in_order_and_in_that_rounds_frame():
    env = play_round(match(2, first="challenger", encoder=Recalled()), 1)
    past = seen(play(env, [*["3ABC"] * 12, "BAC", "CAB", "3ABC", "r1c2"]), "player_0")
    assert past["round_labels"].argmax(axis=2).tolist() == [[0, 5], [4, 0]]
    assert past["round_labels"].sum(axis=2).tolist() == [[1, 1], [1, 0]]
    assert past["round_starter"].tolist() == [[1, 0], [0, 1]]
    assert past["round_winner"].tolist() == [[0, 1], [0, 0]]
    assert np.argwhere(past["stake"]).tolist() == [[0, env.parse_action("3ABC")]]
    assert np.argwhere(past["placed_squares"][1]).tolist() == [[0, 7]]
    assert past["placed_faces"][1, 0] == pytest.approx([3 / 9, 1, 1, 1])


@pytest.mark.parametrize("seed", range(3))
def test_resampling_a_match_keeps_what_is_known_and_reads_nothing_else(seed):
    rng = np.random.default_rng(seed)
    # Few kinds, so that copies of a card are placed, staked and won back.
    inventories = rng.choice(["1A", "5B", "9AC"], (2, 8)).tolist()
    env = staged({"inventories": inventories}, seed, rounds=4, encoder="history")
    while True:
        agent = f"player_{rng.integers(2)}"
        twin = env.resample_hidden(agent, seed)
        assert knowledge(twin, agent) == knowledge(env, agent)
        again = [each.resample_hidden(agent, 99) for each in (env, twin)]
        for seat in env.possible_agents:
            assert knowledge(again[0], seat) == knowledge(again[1], seat)
        view = twin.view()
        assert [len(cards) for cards in view["inventories"]] == view["inventory_sizes"]
        for shown, owned in zip(view["shown"], view["inventories"], strict=True):
            assert Counter(shown) <= Counter(owned)
        if view["status"] != "running":
            break
        env.step(rng.choice(env.legal_actions()))
