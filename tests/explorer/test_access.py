"""Access control. Other hosts appear only in headers: no request leaves this process."""

import socket
import stat
from concurrent.futures import Future
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

from textsom.errors import InputError
from textsom.views.explorer.server import resolve_access

TOKEN = "a token; of 16+ letters"
GROUP = {"name": "mine", "selection": {}}


def test_disallowed_host_header_returns_400(api):
    for host in ("localhost", "LOCALHOST:1", "127.0.0.1:8765", "[::1]:8765"):
        assert api.get("/api/info", headers={"host": host}).status_code == 200
    disallowed_hosts = [
        "other.example",
        "localhost.example",
        "127.0.0.1.example",
        "a.example@localhost",
    ]
    for host in [*disallowed_hosts, "192.0.2.1", "[", ""]:
        for path in ("/", "/api/info", "/openapi.json"):
            assert api.get(path, headers={"host": host}).status_code == 400, host


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "https://other.example"},
        {"origin": "http://localhost:3000"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
        {"sec-fetch-site": "same-site"},
    ],
)
def test_cross_site_api_requests_return_403_but_navigation_succeeds(api, tickets, headers):
    tickets.group("kept", ids="T-1")
    assert api.post("/api/groups", json=GROUP, headers=headers).status_code == 403
    assert api.delete("/api/groups?name=kept", headers=headers).status_code == 403
    assert api.options("/api/groups", headers=headers).status_code == 403
    assert api.get("/api/search?query=printer", headers=headers).status_code == 403
    assert api.get("/", headers=headers).status_code == 200
    assert [group.name for group in tickets.groups()] == ["kept"]


def test_same_origin_write_succeeds(api):
    same_origin_headers = {"origin": "http://localhost:8765", "sec-fetch-site": "same-origin"}
    assert api.post("/api/groups", json=GROUP, headers=same_origin_headers).status_code == 200


def test_non_json_content_type_returns_422(api, tickets):
    for headers in ({"content-type": "text/plain"}, {}):
        response = api.post("/api/groups", content='{"name":"a","selection":{}}', headers=headers)
        assert response.status_code == 422
    assert tickets.groups() == []


def test_responses_set_csp_and_cache_control_headers(api):
    policy = api.get("/").headers["content-security-policy"]
    assert "default-src 'self'" in policy
    assert "frame-ancestors 'none'" in policy
    assert api.get("/api/document?id=T-1").headers["cache-control"] == "no-store"
    assert api.get("/%2e%2e/app.py").status_code == 404


def test_every_server_has_token_and_only_loopback_may_opt_out():
    local_configs = [(host, ["localhost"]) for host in ("127.0.0.1", "localhost", "::1")]
    remote_configs = [(host, []) for host in ("0.0.0.0", "::", "", "192.0.2.1")]
    remote_configs.append(("::1", ["desk.example"]))
    configs = local_configs + remote_configs
    tokens = {resolve_access(host, names, None)[1] for host, names in configs}
    assert len(tokens) == len(configs)
    assert min(map(len, tokens)) >= 32
    assert resolve_access("127.0.0.1", [], TOKEN)[1] == TOKEN
    for host, names in local_configs:
        assert resolve_access(host, names, TOKEN, require_token=False) == ([], None)
    for host, names in remote_configs:
        with pytest.raises(InputError, match="--no-token"):
            resolve_access(host, names, None, require_token=False)
    for invalid_token in ("short", f"{TOKEN} ", f"{TOKEN}\n.", f"{TOKEN}ä"):
        with pytest.raises(InputError, match="16 or more"):
            resolve_access("127.0.0.1", [], invalid_token)


def test_token_is_required_on_every_path_but_static_files(make_client, tickets):
    hosts, token = resolve_access("0.0.0.0", ["desk.example"], TOKEN)
    api, bearer = (
        make_client(tickets, hosts=hosts, token=token),
        {"authorization": f"Bearer {TOKEN}"},
    )
    for host in ("localhost", "192.0.2.1:8765", "desk.example"):
        for path in ("/openapi.json", "/api/status", "/api/document?id=T-1"):
            assert api.get(path, headers={"host": host}).status_code == 401
            assert api.get(path, headers={"host": host} | bearer).status_code == 200
    for invalid_header in ("Bearer", f"Bearer {TOKEN}x", f"Basic {TOKEN}", "Bearer ä".encode()):
        assert api.post(
            "/api/groups", json=GROUP, headers={"authorization": invalid_header}
        ).is_client_error
    assert api.get("/").status_code == api.get("/main.js").status_code == 200
    assert api.get("/", headers={"host": "other.example"} | bearer).status_code == 400
    assert tickets.groups() == []


@pytest.fixture
def run_serve(cli, tickets, monkeypatch):
    """Run `textsom serve`, call `visit` with a client in place of serving, and return the URL."""

    def run_command(visit, *options):
        def run_server(server, sockets):
            visit(TestClient(server.config.app, base_url="http://localhost:8765"))

        monkeypatch.setattr("uvicorn.Server.run", run_server)
        return cli("serve", tickets.directory, "--port", 0, *options).out.strip()

    monkeypatch.delenv("TEXTSOM_TOKEN", raising=False)
    monkeypatch.setattr("textsom.views.explorer.server._load_caches", lambda provider: None)
    return run_command


def test_default_server_exports_only_with_printed_token(run_serve):
    clients, body = [], {"selection": {}}
    token = run_serve(clients.append).partition("/?token=")[2]
    assert "/?token=" not in run_serve(clients.append, "--no-token")
    default_client, open_client = clients
    assert "set-cookie" not in default_client.get(f"/?token={token}").headers
    assert default_client.post("/api/export", json=body).status_code == 401
    headers = {"authorization": f"Bearer {token}"}
    assert default_client.post("/api/export", json=body, headers=headers).status_code == 200
    assert open_client.post("/api/export", json=body).status_code == 200


def test_open_option_keeps_token_out_of_browser_command_line(run_serve, monkeypatch):
    launch_url, contents = Future(), []
    monkeypatch.setattr("webbrowser.open", launch_url.set_result)

    def read_redirect_file(client):
        path = Path.from_uri(launch_url.result(timeout=60))
        assert stat.S_IMODE(path.parent.stat().st_mode) == 0o700
        contents.append(path.read_text())

    assert run_serve(read_redirect_file, "--open") in contents[0]
    assert not Path.from_uri(launch_url.result()).exists()


def test_serve_command_reports_startup_errors(cli, tickets, tmp_path, monkeypatch):
    assert "There is no directory" in cli("serve", tmp_path / "nothing", status=1).err
    with socket.create_server(("127.0.0.1", 0)) as occupied_socket:
        assert (
            "in use"
            in cli(
                "serve", tickets.directory, "--port", occupied_socket.getsockname()[1], status=1
            ).err
        )
    monkeypatch.setenv("TEXTSOM_TOKEN", "short")
    assert "TEXTSOM_TOKEN" in cli("serve", tickets.directory, status=1).err
