"""The review's web server, for one listener on this computer.

It listens on loopback only. Every address starts with a random token, which unlike a cookie is not
sent to other local servers. Requests name recordings by number, so no other file can be asked for.
"""

import base64
import secrets
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import (
    FileResponse,
    HTMLResponse,
    JSONResponse,
    PlainTextResponse,
    RedirectResponse,
    Response,
)
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import Message, Receive, Scope, Send

from nonlex.annotations.events import Event
from nonlex.arrays import Floats
from nonlex.audio import RATE_HZ, decode
from nonlex.errors import NonlexError
from nonlex.pages import clips
from nonlex.pages.page import render
from nonlex.pages.retraining import Retraining
from nonlex.pages.review import Recording, Review
from nonlex.wording import readable

HOST = "127.0.0.1"
_LONGEST_CLIP_S = 60
# A cut is planned on more audio than is played.
_PLANNED_S, _PLAYED_S = 10.0, 1.0
# These have no timestamps, so a seek that passes over damage lands late.
_UNTIMED = (".mp3", ".mp2", ".aac", ".ac3", ".amr")
_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


def _pcm(samples: Floats) -> str:
    scaled = 32767 * clips.gain(samples) * samples
    return base64.b64encode(scaled.astype("<i2").tobytes()).decode()


class App:
    """The ASGI application. It answers under /`token`/, and once at /`ticket` with a redirect.

    The ticket is for starting a browser, whose command line other users of the computer can read.
    """

    def __init__(self, review: Review, training: Retraining) -> None:
        self.token = secrets.token_urlsafe(24)
        self.ticket: str | None = secrets.token_urlsafe(24)
        self._review = review
        self._training = training
        self._unseekable: set[Path] = set()
        self._has_video = lru_cache(maxsize=None)(clips.has_video)
        self._levels_of = lru_cache(maxsize=8)(
            lambda own: clips.Levels(own.audio, own.duration_s, own.channel, own.track)
        )
        readers = (self.recordings, self.state, self.clip, self.cut, self.levels)
        routes = [
            Route("/", self.page),
            *(Route(f"/{get.__name__}", get) for get in (*readers, self.video, self.still)),
            *(Route(f"/{p.__name__}", p, methods=["POST"]) for p in (self.change, self.retrain)),
            Mount("/wavesurfer", StaticFiles(directory=Path(__file__).with_name("wavesurfer"))),
        ]
        self._routes = Starlette(
            routes=[Mount(f"/{self.token}", routes=routes)],
            exception_handlers={
                NonlexError: lambda _, error: PlainTextResponse(readable(str(error)), 409),
                OSError: lambda _, error: PlainTextResponse(readable(str(error)), 409),
            }
            | dict.fromkeys(
                (LookupError, TypeError, ValueError),
                lambda _, error: PlainTextResponse(f"Bad request: {error!a}", 400),
            ),
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await (self._turned_away(scope) or self._routes)(scope, receive, send_with_headers)

    def _turned_away(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        # Any port will do, since one that SSH forwards may have another number.
        host = headers.get("host", "")
        origins = [f"http://{host}", *[None] * (scope["method"] in ("GET", "HEAD"))]
        if host.partition(":")[0] in (HOST, "localhost") and headers.get("origin") in origins:
            given = scope["path"].removeprefix("/").partition("/")[0].encode()
            if secrets.compare_digest(given, self.token.encode()):
                return None
            if self.ticket and secrets.compare_digest(given, self.ticket.encode()):
                self.ticket = None
                return RedirectResponse(f"/{self.token}/", 303)
        return PlainTextResponse("Open the whole address that nonlex review printed last.", 403)

    def _recording(self, number: str | int) -> Recording:
        if int(number) < 0:
            raise IndexError(number)
        return self._review.recordings[int(number)]

    def _excerpt(self, own: Recording, start_s: float, end_s: float) -> Floats:
        if not 0 <= start_s < end_s <= min(start_s + _LONGEST_CLIP_S, own.duration_s):
            raise NonlexError(f"A clip lies in its recording, and lasts up to {_LONGEST_CLIP_S} s.")
        seek = own.audio not in self._unseekable
        samples = decode.excerpt(own.audio, start_s, end_s, own.channel, track=own.track, seek=seek)
        return np.pad(samples, (0, max(0, round((end_s - start_s) * RATE_HZ) - len(samples))))

    def _state(self, request: Request, **more: object) -> Response:
        # Read first: a page that hears that training has ended must get its scores too.
        training = self._training.state
        state = self._review.state(int(request.query_params.get("since", 0)))
        return JSONResponse(state | {"training": training} | more)

    def page(self, _: Request) -> Response:
        return HTMLResponse(render("review.html", {"name": self._review.path.name}))

    def recordings(self, _: Request) -> Response:
        return JSONResponse(
            [
                {
                    "name": own.name + ("" if own.channel is None else f", channel {own.channel}"),
                    "duration": own.duration_s,
                }
                for own in self._review.recordings
            ]
        )

    def state(self, request: Request) -> Response:
        return self._state(request)

    async def change(self, request: Request) -> Response:
        """Does one action, and answers once it is on disk."""
        asked, review = await request.json(), self._review
        span = lambda: (float(asked["start"]), float(asked["end"]))  # noqa: E731
        recording = lambda: self._recording(asked["recording"])  # noqa: E731
        actions: dict[str, Callable[[], list[int]]] = {
            "decide": lambda: review.decide(asked["id"], asked["status"], asked["label"]),
            "keep": lambda: review.keep(asked["ids"]),
            "resize": lambda: review.resize(asked["id"], *span()),
            "add": lambda: review.add(recording(), *span(), asked["label"]),
            "mark_heard": lambda: review.mark_heard(recording(), *span(), asked["heard"]),
            "undo": review.undo,
            "redo": review.redo,
        }
        changed = await run_in_threadpool(actions[asked["action"]])
        return self._state(request, count=len(changed), touched=next(iter(changed), None))

    def retrain(self, request: Request) -> Response:
        self._training.start()
        return self._state(request)

    def clip(self, request: Request) -> Response:
        """A stretch's 16-bit samples and spectrogram."""
        asked = request.query_params
        recording = self._recording(asked["recording"])
        samples = self._excerpt(recording, float(asked["start"]), float(asked["end"]))
        return JSONResponse(
            {
                "samples": _pcm(samples),
                "spectrogram": clips.spectrogram(samples, quality=80),
                "video": self._has_video(recording.audio),
            }
        )

    def cut(self, request: Request) -> Response:
        """An event's surroundings as `nonlex cut` would leave them, and what it removes."""
        from nonlex.editing.planner import preview

        row, recording = self._review.event(int(request.query_params["id"]))
        start_s = max(0, row.start - _PLANNED_S)
        samples = self._excerpt(recording, start_s, min(row.end + _PLANNED_S, recording.duration_s))
        left, edit = preview(samples, Event(row.start - start_s, row.end - start_s, row.label))
        first_s = max(0, edit.start - _PLAYED_S)
        last_s = edit.end - edit.removed_s + _PLAYED_S
        return JSONResponse(
            {
                "samples": _pcm(left[round(first_s * RATE_HZ) : round(last_s * RATE_HZ)]),
                "start": start_s + first_s,
                "splice": start_s + edit.end - edit.removed_s,
                "removed": edit.removed_s,
                "reason": edit.reason,
            }
        )

    def levels(self, request: Request) -> Response:
        """The overview so far. `stale` says that the clips sent until now may be out of place."""
        recording = self._recording(request.query_params["recording"])
        levels = self._levels_of(recording)
        values, done = levels.read_more()
        if stale := bool(levels.notes) and recording.audio.suffix.lower() in _UNTIMED:
            self._unseekable.add(recording.audio)
        return JSONResponse({"values": values, "steps": levels.steps, "done": done, "stale": stale})

    def video(self, request: Request) -> Response:
        # Browsers tell the container from the content.
        audio = self._recording(request.query_params["recording"]).audio
        return FileResponse(audio, media_type="video/mp4")

    def still(self, request: Request) -> Response:
        audio = self._recording(request.query_params["recording"]).audio
        picture = clips.still(audio, float(request.query_params["time"]))
        return Response(picture, media_type="image/jpeg")


def listen(port: int = 0) -> socket.socket:
    """A socket on loopback. Port 0 is any that is free."""
    try:
        return socket.create_server((HOST, port))
    except (OSError, OverflowError) as error:
        raise NonlexError(f"Cannot use port {port}: {error}. Choose another --port.") from error


@contextmanager
def serving(review: Review, listener: socket.socket) -> Iterator[tuple[str, str]]:
    """Serve the review while the block runs. Gives its address, and one that works only once."""
    with closing(Retraining(review)) as training:
        app = App(review, training)
        options: dict[str, Any] = {"log_level": "error", "lifespan": "off", "ws": "none"}
        server = uvicorn.Server(uvicorn.Config(app, timeout_graceful_shutdown=2, **options))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        root = f"http://{HOST}:{listener.getsockname()[1]}"
        thread.start()
        try:
            yield f"{root}/{app.token}/", f"{root}/{app.ticket}"
        finally:
            server.should_exit = True
            thread.join()
