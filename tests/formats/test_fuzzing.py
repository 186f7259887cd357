"""Whatever a parser is given, it returns a value that works or raises InputError."""

import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import matrio_env
from matrio_env import InputError, load_deals, load_record
from matrio_env.baselines import LeagueResult, MatchResult, load_policy
from matrio_env.baselines.policies.loading import BUILT_IN
from matrio_env.games import find_game
from tests.fixtures import FIXTURES
from tests.support import GAMES, every_game

thorough = settings(max_examples=100)
characters = st.characters(codec=None) | st.sampled_from("0123456789 SDCHXTrc♠:|/#.,\n\r\0{")
words = st.text(characters, max_size=12)
EDGES = [0, 1, -1, 2, 2**31, 2**63, 2**64, 10**400, 0.5, 1e-300, 1e17, 1e300, float("inf")]
leaves = st.sampled_from([None, True, *EDGES, *GAMES, "AS", "r1S", "pick"]) | words
values = st.recursive(
    leaves,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(words, inner, max_size=2),
    max_leaves=5,
)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz") / "file"


@st.composite
def mistyped(draw, name):
    """A good file's bytes, with a few stretches replaced."""
    text = (FIXTURES / name).read_text()
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(text)))
        text = text[:start] + draw(words) + text[start + draw(st.integers(0, 8)) :]
    return text.encode(errors="surrogatepass")


def places(node):
    for key in node if isinstance(node, dict) else range(min(len(node), 4)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


@st.composite
def altered(draw, name):
    """A good JSON file's bytes, with one value replaced or removed."""
    document = json.loads((FIXTURES / name).read_text())
    found = list(places(document))
    node, key = found[draw(st.integers(0, len(found) - 1))]
    if draw(st.integers(0, 5)):
        node[key] = draw(leaves | values)
    else:
        del node[key]
    return json.dumps(document).replace("Infinity", "1e999").encode()


@every_game
@thorough
@given(data=st.data())
def test_action_names(game, data):
    names = find_game(game).actions.names
    near = st.tuples(words, st.sampled_from(names), words).map("".join)
    env = matrio_env.make(game)
    with suppress(InputError):
        action = env.parse_action(data.draw(near | values | st.binary()))
        assert env.parse_action(env.action_name(action)) == action


@thorough
@given(mistyped("typed_game.txt") | st.binary())
def test_typed_games(file, content):
    file.write_bytes(content)
    try:
        record = load_record(file)
    except InputError:
        return
    record.save(file)
    assert load_record(file) == record


@thorough
@given(mistyped("deals.txt") | st.binary(), st.sampled_from(GAMES))
def test_deals(file, content, game):
    file.write_bytes(content)
    try:
        deals = load_deals(file, game)
    except InputError:
        return
    assert deals
    for deal in deals:
        matrio_env.make(game).reset(options=deal)


@pytest.mark.parametrize("name", sorted(path.name for path in FIXTURES.glob("record_*.json")))
@thorough
@given(data=st.data())
def test_records(file, name, data):
    file.write_bytes(data.draw(altered(name) | mistyped(name)))
    try:
        record = load_record(file)
    except InputError:
        return
    record.save(file)
    assert load_record(file) == record


@settings(max_examples=200)
@given(altered("match_v1.json") | mistyped("match_v1.json"))
def test_match_results(file, content):
    file.write_bytes(content)
    try:
        result = MatchResult.load(file)
    except InputError:
        return
    assert 0 <= result.ci95[0] <= result.win_rate <= result.ci95[1] <= 1
    result.save(file.with_suffix(".csv"))
    result.save(file)
    assert MatchResult.load(file) == result


@thorough
@given(altered("league_v1.json") | mistyped("league_v1.json"))
def test_league_results(file, content):
    file.write_bytes(content)
    try:
        result = LeagueResult.load(file)
    except InputError:
        return
    # Rating is slow, so it is spared for files whose damage changed nothing.
    is_changed = result != LeagueResult.load(FIXTURES / "league_v1.json")
    json.dumps(result.to_dict(rated=is_changed), allow_nan=False)


SOURCES = [*BUILT_IN, *(f"tests.arena.policies:{name}" for name in ("first", "SHARED", "np"))]
KEYS = ["name", "mode", "batched", "encoder", "simulations", "seconds", "threads", "game", "self"]
# Without a colon, no made-up name can import a module.
safe_words = words.filter(lambda word: ":" not in word)
setting = st.tuples(st.sampled_from(KEYS) | safe_words, values.map(json.dumps) | words)


@settings(max_examples=200)
@given(st.sampled_from(SOURCES) | safe_words, st.lists(setting.map("=".join), max_size=2))
def test_policy_specs(source, assignments):
    try:
        policy = load_policy(",".join([source, *assignments]), "matrio")
    except InputError:
        return
    assert policy.game == "matrio"
    assert isinstance(policy.name, str)
    json.dumps(policy.settings, allow_nan=False)
