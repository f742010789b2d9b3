"""A viser server that answers only under a secret path.

Any page in a browser can open a websocket to a loopback port, so listening on loopback is no protection. The token is
in the path because viser's page opens its websocket at the page's own address, without the query.
"""

import secrets
from collections.abc import Callable
from http import HTTPStatus
from typing import Any
from unittest import mock

import viser
from websockets.asyncio.server import ServerConnection, serve
from websockets.http11 import Request, Response

_Handler = Callable[[ServerConnection, Request], Response | None]


class PrivateServer(viser.ViserServer):
    def __init__(self, host: str, port: int, label: str) -> None:
        self._token = secrets.token_hex(16)
        # viser has no hook for requests, so this patches its call to websockets.
        # viser is listening by the time its constructor returns, so the patch can end there.
        with mock.patch("websockets.asyncio.server.serve", self._serve_with_token):
            super().__init__(host, port, label=label, verbose=False)
        self.url = f"http://{host}:{self.get_port()}/{self._token}/"

    def request_share_url(self, verbose: bool = True) -> None:
        """Do nothing. A tab can ask for a public tunnel even when the share button is hidden."""

    def _serve_with_token(self, *arguments: Any, process_request: _Handler, **options: Any) -> serve:
        def admit(connection: ServerConnection, request: Request) -> Response | None:
            token, _, rest = request.path.partition("?")[0].removeprefix("/").partition("/")
            if not (token.isascii() and secrets.compare_digest(token, self._token)):
                return connection.respond(HTTPStatus.FORBIDDEN, "Open the whole address that `hil view` printed.\n")
            request.path = f"/{rest}"
            return process_request(connection, request)

        return serve(*arguments, process_request=admit, **options)
