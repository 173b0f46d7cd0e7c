"""Helpers for the browser tests."""

import json
import socket
import threading
from contextlib import contextmanager
from itertools import combinations
from urllib.parse import parse_qsl, urlencode

import uvicorn

from textsom.views.explorer.app import create_app
from textsom.views.explorer.server import format_url

_WAIT_FOR_PAINT = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


@contextmanager
def run_server(source, token=None):
    """Serve a collection or a study on loopback, from a thread, and yield its URL."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        app = create_app(source.directory, token=token)
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield format_url("127.0.0.1", listener.getsockname()[1], token)
        finally:
            server.should_exit = True
            thread.join()


def wait_until_rendered(page):
    page.evaluate(_WAIT_FOR_PAINT)
    page.wait_for_function("() => !document.querySelector('[aria-busy], .loading')")
    page.evaluate(_WAIT_FOR_PAINT)


def open_view(page, url, **view):
    fields = {
        name: value if isinstance(value, str) else json.dumps(value) for name, value in view.items()
    }
    page.goto(f"{url}#{urlencode(fields)}")
    wait_until_rendered(page)


def read_url_state(page):
    return dict(parse_qsl(page.evaluate("location.hash")[1:]))


def read_hit_ids(page, selector=".hits li"):
    wait_until_rendered(page)
    return page.locator(selector).evaluate_all("hits => hits.map(hit => hit.dataset.id)")


def submit_query(page, text):
    page.locator("#query").fill(text)
    page.keyboard.press("Enter")
    wait_until_rendered(page)


def find_overlapping_labels(page):
    """Return the pairs of labels whose rendered boxes intersect."""
    labels = page.locator(".label").evaluate_all(
        """labels => labels.map(label => {
            const box = label.getBoundingClientRect();
            const right = box.left + Math.max(box.width, label.scrollWidth - 1);
            return [label.textContent, box.left, box.top, right, box.bottom];
        })"""
    )
    assert labels
    return [
        (a[0], b[0])
        for a, b in combinations(labels, 2)
        if a[1] < b[3] and b[1] < a[3] and a[2] < b[4] and b[2] < a[4]
    ]


def capture_canvas(viewport):
    return viewport.locator("canvas").evaluate("canvas => canvas.toDataURL()")


def submit_name_dialog(page, name):
    page.get_by_role("dialog").get_by_label("Name", exact=True).fill(name)
    page.keyboard.press("Enter")
    page.wait_for_selector("dialog", state="detached")
    wait_until_rendered(page)
