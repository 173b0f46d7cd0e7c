"""Runs the explorer: binds the socket, generates the token and reports the URL."""

import contextlib
import errno
import logging
import os
import secrets
import socket
import tempfile
import threading
import webbrowser
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from urllib.parse import quote

import uvicorn

from textsom.analysis import groups
from textsom.collection import words
from textsom.errors import InputError, TextsomError
from textsom.views.explorer.access_control import is_loopback
from textsom.views.explorer.app import create_app
from textsom.views.explorer.source_provider import SourceProvider

FIRST_PORT = 8765
MIN_TOKEN_LENGTH = 16
_PORT_ATTEMPT_COUNT = 20


def serve(
    directory: str | os.PathLike[str],
    announce: Callable[[str], object],
    *,
    host: str = "127.0.0.1",
    port: int | None = None,
    allowed_hosts: Iterable[str] = (),
    token: str | None = None,
    require_token: bool = True,
    browser: bool = False,
    synonyms: str | os.PathLike[str] | None = None,
) -> None:
    """Serve the explorer until interrupted.

    Parameters
    ----------
    directory : str or path
        Directory of a collection or a study.
    announce : callable
        Called with the URL once the socket is listening.
    host : str
        The interface to bind.
    port : int, optional
        Defaults to the first free port from `FIRST_PORT`.
    allowed_hosts : iterable of str
        Additional Host header names to accept.
    token : str, optional
        Access token. By default, a random one.
    require_token : bool
        If false, there is no authentication. This is allowed on loopback only.
    browser : bool
        Open the URL in the default browser.
    synonyms : str or path, optional
        A synonym file for the searches that have no rules of their own.
    """
    hosts, token = resolve_access(host, allowed_hosts, token, require_token)
    app = create_app(directory, hosts=hosts, token=token, synonyms=synonyms)
    with _bind_socket(host, port) as listener, contextlib.ExitStack() as stack:
        url = format_url(host, listener.getsockname()[1], token)
        announce(url)
        threading.Thread(target=_load_caches, args=[app.state.provider], daemon=True).start()
        if browser:
            launch_url = url if token is None else stack.enter_context(_write_redirect_file(url))
            threading.Thread(target=webbrowser.open, args=[launch_url], daemon=True).start()
        # An access log would record the token and queries. These modules' warnings quote
        # users' words and row ids.
        with contextlib.ExitStack() as stack, contextlib.suppress(KeyboardInterrupt):
            for module in (words, groups):
                logger = logging.getLogger(module.__name__)
                stack.callback(logger.setLevel, logger.level)
                logger.setLevel(logging.ERROR)
            config = uvicorn.Config(app, log_level="warning", access_log=False, ws="none")
            uvicorn.Server(config).run([listener])


def resolve_access(
    host: str, allowed_hosts: Iterable[str], token: str | None, require_token: bool = True
) -> tuple[list[str], str | None]:
    """Return the allowed host names and the token, which is generated if `token` is None."""
    hosts = [name for name in allowed_hosts if not is_loopback(name)]
    if not is_loopback(host):
        hosts += [host, socket.gethostname()]
    if not require_token:
        if hosts:
            raise InputError(
                "--no-token would let other machines read every row. Remove it, or remove "
                "--host and --allow-host."
            )
        return hosts, None
    if token is not None and not _is_valid_token(token):
        raise InputError(
            f"The token must have {MIN_TOKEN_LENGTH} or more printable ASCII characters, with no "
            "space at either end. Leave TEXTSOM_TOKEN unset to generate one."
        )
    return hosts, token or secrets.token_urlsafe(24)


def format_url(host: str, port: int, token: str | None) -> str:
    name = socket.gethostname() if host in ("0.0.0.0", "::", "") else host
    query = "" if token is None else f"?token={quote(token, safe='')}"
    return f"http://{f'[{name}]' if ':' in name else name}:{port}/{query}"


def _is_valid_token(token: str) -> bool:
    """Return whether `token` is long enough and passes through an HTTP header unchanged."""
    is_header_value = token.isascii() and token.isprintable() and token == token.strip()
    return is_header_value and len(token) >= MIN_TOKEN_LENGTH


@contextlib.contextmanager
def _write_redirect_file(url: str) -> Iterator[str]:
    """Yield the URI of a private HTML file that redirects to `url`.

    Every local user can read a browser's command line, so it must not contain the token.
    """
    with tempfile.TemporaryDirectory(prefix="textsom-") as directory:
        path = Path(directory, "open.html")
        path.write_text(f'<meta http-equiv="refresh" content="0; url={url}">', encoding="utf-8")
        yield path.as_uri()


def _bind_socket(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for candidate_port in (
        [*range(FIRST_PORT, FIRST_PORT + _PORT_ATTEMPT_COUNT), 0] if port is None else [port]
    ):
        try:
            listener = socket.create_server((host, candidate_port), family=family)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise InputError(
                    f"Cannot listen on {host}, port {candidate_port}: {error.strerror}. "
                    "Check --host and --port."
                ) from None
        else:
            # Accepted sockets inherit TCP_NODELAY, which avoids a 40 ms delayed-ACK stall.
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return listener
    raise InputError(f"Port {port} is in use. Choose another with --port, or omit --port.")


def _load_caches(provider: SourceProvider) -> None:
    """Run a profile and a search, so that the first real requests are fast."""
    with contextlib.suppress(TextsomError):  # A later request reports it.
        source = provider.get_source()
        dataset = source.dataset
        if len(dataset):
            profile = source.profile(ids=[dataset.ids[0]])
            for name, keywords in profile["keywords"].items():
                source.search(" ".join(keywords[:2]), map=name).to_dict()
