"""Explorer on 100,000 abstracts: the size of the first view, and requests during adds."""

import itertools
import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

import polars as pl
from playwright.sync_api import Browser, Playwright, sync_playwright

from benchmarks.common import get_data_directory, print_table
from textsom import Collection

CLIENTS = 8
SECONDS = 30
SAMPLES = 200

Request = tuple[str, dict[str, Any] | None]


def launch_chromium(playwright: Playwright) -> Browser | None:
    """Launch the system's Chromium or Playwright's; return None if neither is installed."""
    names = ("chromium", "chromium-browser", "google-chrome", playwright.chromium.executable_path)
    path = next(filter(None, map(shutil.which, names)), None)
    disabled_features = ("background-networking", "component-update", "sync", "quic", "gpu")
    flags = [f"--disable-{feature}" for feature in disabled_features]
    return playwright.chromium.launch(executable_path=path, args=flags) if path else None


@contextmanager
def run_server(directory: Path) -> Iterator[str]:
    """Run `textsom serve` on a free loopback port and yield its URL, which has the token."""
    command = [sys.executable, "-m", "textsom", "serve", str(directory), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.terminate()


class ApiConnection(HTTPConnection):
    """A connection to the address that `textsom serve` printed, with that address's token."""

    def __init__(self, address: str) -> None:
        parts = urlsplit(address)
        super().__init__(parts.netloc)
        (self.token,) = parse_qs(parts.query)["token"]


def send_request(connection: ApiConnection, path: str, body: dict[str, Any] | None = None) -> bytes:
    content = None if body is None else json.dumps(body).encode()
    headers = {"content-type": "application/json", "authorization": f"Bearer {connection.token}"}
    connection.request("POST" if content else "GET", f"/api/{path}", content, headers)
    response = connection.getresponse()
    response_body = response.read()
    if response.status != 200:
        raise HTTPException(f"{path}: {response.status} {response_body[:200]!r}")
    return response_body


def measure_first_view(address: str) -> tuple[int, int]:
    """Return the request count and the bytes transferred until the map has its labels."""
    with sync_playwright() as playwright:
        browser = launch_chromium(playwright) or sys.exit("Install Chromium first.")
        page, requests = browser.new_page(viewport={"width": 1920, "height": 1080}), []
        page.on("requestfinished", lambda request: requests.append(request))
        page.goto(address, wait_until="networkidle")
        page.wait_for_selector(".label.node")
        sizes = [request.sizes() for request in requests]
    return len(sizes), sum(size["responseHeadersSize"] + size["responseBodySize"] for size in sizes)


def list_requests(collection: Collection, queries: list[str]) -> list[Request]:
    """Return a shuffled mix of the page's requests."""
    topic_count, ids = len(collection.dataset.get_map().topic_labels), collection.dataset.ids
    reads = ["info", "map", "labels", "groups", "concordance?text=neural"]
    requests: list[Request] = [(read, None) for read in reads * 40]
    for index in range(SAMPLES):
        nodes = [index + 32 * row + column for row in range(4) for column in range(4)]
        topic = {"selection": {"topics": [index % topic_count]}}
        requests += [
            ("select", {"selection": {"nodes": nodes, "layer": 5}}),
            ("select", topic),
            ("search", {"query": queries[index]}),
            ("search", {"query": queries[index], "k": 20, "places": 100}),
            ("similar", {"id": ids[index]}),
            ("profile", topic),
        ]
    random.Random(0).shuffle(requests)
    return requests


def measure_during_adds(
    address: str, directory: Path, rows: pl.DataFrame, requests: list[Request]
) -> tuple[int, Counter[str]]:
    """Add rows while clients send requests; return the add count and the request outcomes."""
    deadline = time.monotonic() + SECONDS

    def run_client(number: int) -> Counter[str]:
        outcomes: Counter[str] = Counter()
        with closing(ApiConnection(address)) as connection:
            for request in itertools.cycle(requests[number::CLIENTS]):
                if time.monotonic() > deadline:
                    break
                try:
                    send_request(connection, *request)
                    outcomes["answered"] += 1
                except (HTTPException, OSError) as error:
                    outcomes[repr(error)] += 1
                    connection.close()
        return outcomes

    with ThreadPoolExecutor(CLIENTS) as pool:
        clients, adds = pool.map(run_client, range(CLIENTS)), 0
        while time.monotonic() < deadline:
            new = rows.with_columns(id=f"add {adds} " + pl.col("id"))
            Collection.open(directory).add(new)
            adds += 1
        return adds, sum(clients, Counter())


def main() -> None:
    path = get_data_directory() / "topics/arxiv.jsonl.zst"
    queries = pl.read_ndjson(path.with_name("arxiv-queries.jsonl"))["text"].to_list()
    rows = pl.read_ndjson(path)[: len(queries)].with_columns(title=pl.Series(queries))
    with tempfile.TemporaryDirectory() as temp_directory:
        directory = Path(temp_directory, "arxiv")
        collection = Collection.build(path, directory)
        with run_server(directory) as address:
            count, size = measure_first_view(address)
            print_table("First view", ["Requests", "kB", "Target"], [[count, size // 1000, 1000]])

            requests = list_requests(collection, queries)
            adds, outcomes = measure_during_adds(address, directory, rows, requests)
            with closing(ApiConnection(address)) as connection:
                visible_row_count = json.loads(send_request(connection, "info"))["size"] - len(
                    collection
                )
            answered = outcomes.pop("answered", 0)
            print_table(
                f"{CLIENTS} clients for {SECONDS} seconds, during adds",
                ["Adds", "Rows added", "Rows that the server saw added", "Answers", "Errors"],
                [[adds, adds * len(rows), visible_row_count, answered, dict(outcomes) or 0]],
            )


if __name__ == "__main__":
    main()
