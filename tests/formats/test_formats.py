"""Files of every format version keep opening, and bad ones are refused."""

import json

import pytest

from matrio_env import InputError, load_record
from matrio_env.baselines import LeagueResult, MatchResult
from matrio_env.baselines.arena.league import LEAGUE
from matrio_env.baselines.arena.results import MATCH
from matrio_env.formats.records import RECORD
from tests.fixtures import FIXTURES
from tests.support import GAMES, SMALL_GAMES

LOADERS = {
    "record_v1_matrio.json": load_record,
    "match_v1.json": MatchResult.load,
    "league_v1.json": LeagueResult.load,
}
every_format = pytest.mark.parametrize("name", LOADERS)


def saved(name):
    return json.loads((FIXTURES / name).read_text())


def versions(format_):
    return range(1, format_.version + 1)


@pytest.mark.parametrize("version", versions(RECORD))
@pytest.mark.parametrize(
    "game", [game for game in ("matrio", "letter_grid", "conquest", *SMALL_GAMES) if game in GAMES]
)
def test_an_old_record_replays(game, version):
    name = f"record_v{version}_{game}.json"
    view, result = load_record(FIXTURES / name).replay().view(), saved(name)["result"]
    assert (view["status"], view["winners"]) == (result["status"], result["winners"])


@pytest.mark.parametrize("version", versions(MATCH))
def test_an_old_match_result_gives_the_figures_that_it_states(version):
    name = f"match_v{version}.json"
    result, stated = MatchResult.load(FIXTURES / name), saved(name)
    assert (result.games, result.win_rate) == (stated["games"], stated["win_rate"])
    assert result.ci95 == pytest.approx(stated["ci95"])
    assert result.comparison.difference == stated["comparison"]["difference"]


@pytest.mark.parametrize("version", versions(LEAGUE))
def test_an_old_league_gives_the_figures_that_it_states(version):
    name = f"league_v{version}.json"
    result = LeagueResult.load(FIXTURES / name)
    assert result.table == saved(name)["table"]
    stated = [each["rating"] for each in saved(name)["ratings"]]
    assert [each.rating for each in result.ratings] == pytest.approx(stated, abs=0.01)


def test_a_records_names_are_read_as_typed_ones_are(tmp_path):
    document = saved("record_v1_matrio.json")
    document["actions"] = [f" {name.lower()}" for name in document["actions"]]
    (tmp_path / "game.json").write_text(json.dumps(document))
    assert load_record(tmp_path / "game.json") == load_record(FIXTURES / "record_v1_matrio.json")


@every_format
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_an_editor_saved_again_is_the_same(name, encoding, tmp_path):
    text = "\n" + json.dumps(saved(name) | {"note": "é"}, indent="\t", sort_keys=True)
    (tmp_path / name).write_text(text, encoding, newline="\r\n")
    assert LOADERS[name](tmp_path / name) == LOADERS[name](FIXTURES / name)


@every_format
@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: "", "is (empty|damaged)"),
        (lambda text: "// a note\n" + text, "is not JSON"),
        (lambda text: text[: len(text) // 2], "is damaged"),
        (lambda text: text.replace('"format_version": 1', '"format_version": 99'), "Upgrade"),
        (lambda text: text.replace('"format_version": 1', '"format_version": "1"'), "is damaged"),
        (lambda text: text.replace("matrio-env ", "other "), "is not a matrio-env"),
        (lambda text: text.replace('"seed"', '"sead"'), "'seed' is missing"),
        (lambda text: text.replace('"seed"', '"game"'), "appears twice"),
        (lambda text: text.replace('"seed": ', '"seed": NaN, "x": '), "NaN is not a number"),
        (lambda text: '{"a":' * 100_000, "nested more than"),
        (lambda text: text + " " * 2**24, "larger than"),
    ],
)
def test_a_damaged_oversized_or_newer_file_is_refused(name, damage, cause, tmp_path):
    (tmp_path / name).write_text(damage((FIXTURES / name).read_text()))
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        LOADERS[name](tmp_path / name)


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        ("record_v1_matrio.json", lambda d: d.update(seed=1), "Action number 1: .*not in the hand"),
        ("record_v1_matrio.json", lambda d: d.update(env="matrio_v9"), "'matrio_v9', and this is"),
        ("record_v1_matrio.json", lambda d: d["actions"].pop(), "not to the result that it states"),
        ("record_v1_matrio.json", lambda d: d["actions"].append("AS"), "already over"),
        ("record_v1_matrio.json", lambda d: d["options"].update(x=1), "Unknown MatriO option"),
        ("record_v1_matrio.json", lambda d: d["position"].update(hand=[]), "mean 'hands'"),
        ("match_v1.json", lambda d: d["sums"]["wins"].update(total=1e9), "contradict"),
        ("match_v1.json", lambda d: d["sums"]["scores"].update(count=0), "contradict"),
        ("league_v1.json", lambda d: d["matches"].append(d["matches"][0]), "not those of its"),
        ("match_v1.json", lambda d: d["settings"].clear(), "'compare_name' is missing"),
        ("league_v1.json", lambda d: d.update(game="matrio"), "not those of its"),
    ],
)
def test_a_file_that_contradicts_itself_is_refused(name, damage, cause, tmp_path):
    document = saved(name)
    damage(document)
    (tmp_path / name).write_text(json.dumps(document))
    with pytest.raises(InputError, match=cause):
        LOADERS[name](tmp_path / name)


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("record_v1_matrio.json", lambda d: d.pop("players"), "'players' is missing."),
        (
            "record_v1_matrio.json",
            lambda d: d.update(seed=True),
            "'seed' should be a valid integer, not True.",
        ),
        ("match_v1.json", lambda d: d["sums"].pop("forfeits"), "'sums.forfeits' is missing."),
        (
            "match_v1.json",
            lambda d: d["sums"]["wins"].pop("total"),
            "In 'sums.wins': 'total' is missing.",
        ),
        (
            "match_v1.json",
            lambda d: d["sums"].update(seconds="1"),
            "'sums.seconds' should be a valid number, not '1'.",
        ),
        (
            "league_v1.json",
            lambda d: d["matches"][0]["sums"].update(knockouts=-1),
            "'matches.0.sums.knockouts' should be greater than or equal to 0, not -1.",
        ),
        (
            "league_v1.json",
            lambda d: d["matches"][0]["sums"]["by_seat"].pop(),
            "In 'matches.0': Its sums contradict each other.",
        ),
    ],
)
def test_one_line_names_the_file_the_key_and_the_cause(name, damage, message, tmp_path):
    document = saved(name)
    damage(document)
    (tmp_path / name).write_text(json.dumps(document))
    with pytest.raises(InputError) as raised:
        LOADERS[name](tmp_path / name)
    assert str(raised.value) == f"{tmp_path / name}: {message}"


def test_a_policy_named_after_a_file_whose_name_is_not_unicode_opens(tmp_path):
    name = "caf\udce9.safetensors"
    (tmp_path / "match.json").write_text(json.dumps(saved("match_v1.json") | {"policy": name}))
    assert MatchResult.load(tmp_path / "match.json").policy == name
