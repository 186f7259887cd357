"""`chat:MODEL` against a real server with a small model, and a scripted one for its errors."""

import itertools
import json
import pickle
import socket
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

import matrio_env
from matrio_env.baselines import PolicyError, evaluate, load_policy
from matrio_env.cli import main
from matrio_env.formats.prompts import prompt_of
from tests.formats.test_prompts import move_starts
from tests.policies.test_chat import TINY, first_listed

pytest.importorskip("openai")
pytestmark = pytest.mark.extra

MODEL, KEY = "HuggingFaceTB/SmolLM2-135M-Instruct", "sk-not-to-be-kept"


@pytest.fixture
def scripted(monkeypatch):
    """Starts a server that gives these statuses, and the last one from then on."""
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    servers = []

    def start(*statuses):
        upcoming = itertools.chain(statuses, itertools.repeat(statuses[-1]))

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                if (status := next(upcoming)) == "slow":
                    return time.sleep(1.5)
                said = f"{self.headers['Authorization']}\n{first_listed(asked['messages'])}"
                choice = {"message": {"content": said}, "finish_reason": "stop"}
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("Retry-After-Ms", "1")
                self.end_headers()
                return self.wfile.write(json.dumps({"choices": [choice]}).encode())

            def log_message(self, *_):
                pass

        servers.append(server := ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever).start()
        return f"chat:any:7b,url=http://127.0.0.1:{server.server_port}/v1,concurrency=1"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def test_passing_errors_are_retried_and_the_key_is_kept_nowhere(scripted, tmp_path, capsys):
    spec = scripted(429, 500, "slow", 200) + ",timeout=1"
    flags = "--games=2", f"--records={tmp_path}", f"--out={tmp_path / 'result.json'}"
    assert main(["evaluate", TINY, spec, *flags]) == 0
    kept = "".join([*(file.read_text() for file in tmp_path.iterdir()), *capsys.readouterr()])
    assert "Bearer [key]" in kept and KEY not in kept
    assert KEY.encode() not in pickle.dumps(load_policy(spec, TINY))
    assert json.loads((tmp_path / "result.json").read_text())["retries"] == 0


@pytest.mark.parametrize("status", [401, 429, 503])
def test_a_lasting_error_stops_the_match_and_is_no_loss(scripted, status):
    with pytest.raises(PolicyError, match=str(status)) as failure:
        evaluate(TINY, scripted(*[200] * 7, status), games=8, on_failure="forfeit")
    assert (failure.value.result.games, failure.value.result.forfeits) == (2, 0)
    assert KEY not in str(failure.value)


@pytest.mark.parametrize("url", ["", ",url=127.0.0.1:1", ",url=http://me:secret@127.0.0.1:1/v1"])
def test_there_is_no_default_address_and_none_holds_a_key(url, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:1/v1")
    with pytest.raises(matrio_env.InputError, match="url") as refusal:
        load_policy(f"chat:any{url}", TINY)
    assert "secret" not in str(refusal.value)


@pytest.mark.slow
def test_a_real_small_model_fails_and_is_told_why(tmp_path):
    pytest.importorskip("transformers")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [Path(sys.executable).with_name("transformers"), "serve", MODEL, "--device=cpu"]
    flags = "--host=127.0.0.1", f"--port={port}", "--dtype=float32"
    with subprocess.Popen([*command, *flags]) as server:
        try:
            # The client's own retries wait for the server to start.
            spec = f"chat:{MODEL},url=http://127.0.0.1:{port}/v1,max_tokens=4,retries=30"
            result = evaluate(TINY, spec, games=2, on_failure="forfeit", records=tmp_path)
        finally:
            server.terminate()
    chats = [matrio_env.load_record(file).chats[-1] for file in tmp_path.iterdir()]
    assert result.forfeits == 2 <= result.retries
    assert any("cut off" in reason for chat in chats for reason in chat.refusals)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("game", "options"),
    [("matrio", {}), ("letter_grid", {"rounds": 40, "inventory_size": 64}), ("conquest", {})],
)
def test_a_prompt_stays_under_3000_tokens(game, options):
    tokenizer = pytest.importorskip("transformers").AutoTokenizer.from_pretrained(MODEL)
    starts = itertools.islice(move_starts(game, **options), 0, None, 29)
    prompts = [prompt_of(env.variant, env.raw_states()) for env in starts]
    assert max(map(len, tokenizer(prompts)["input_ids"])) < 3000
