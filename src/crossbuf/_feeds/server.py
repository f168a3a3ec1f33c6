"""A publisher's threads, which hand out its memory. Frames do not pass through them."""

import atexit
import os
import threading
import weakref
from collections.abc import Callable
from contextlib import AbstractContextManager, closing, suppress
from functools import partial

import crossbuf

from .._core import oshandles
from . import wire
from .errors import Malformed
from .forking import Owner
from .names import Claim
from .poster import Poster
from .ring import Ring
from .system import Channel
from .threads import FeedThread
from .wire import Message, Type

MAX_SUBSCRIBERS = 64
# How long a newcomer's welcome waits for frames that have been written, but that the device has not finished.
_PENDING_SECONDS = 0.25
_FINALIZER_SECONDS = 1.0
_running: "weakref.WeakSet[Server]" = weakref.WeakSet()


class _Peer:
    def __init__(self, channel: Channel, serve: Callable[["_Peer"], None]) -> None:
        self.channel = channel
        self.on_host = False
        self.extensions = 0
        self.thread = FeedThread(lambda: serve(self))


def _refusal(reason: object) -> bytes:
    return Message(Type.REFUSAL, body={"reason": str(reason)[:1000]}).encode()


class Server:
    def __init__(self, claim: Claim, ring: Ring) -> None:
        self.owner = Owner()
        self.peers: list[_Peer] = []
        self._claim = claim
        self._ring = ring
        # Keeps a channel from being closed while another thread uses it. Nothing waits under it.
        self._mutex = threading.RLock()
        self.poster = Poster(ring, self.peers, partial(_ring_bells, self.peers, self._mutex))
        self.closed = self._flushed = False
        # Held until the acceptor is to stop. A finalizer may release it, as it could not safely set an event.
        self._open = threading.Lock()
        self._open.acquire()
        self._stop_once = threading.Lock()
        self._acceptor = FeedThread(self._accept)
        self._acceptor.start()
        _running.add(self)

    def _accept(self) -> None:
        while True:
            try:
                self._admit(self._claim.listener.accept())
            except (OSError, RuntimeError):
                # Closing, or out of descriptors or threads for now.
                if self._open.acquire(timeout=0.1):
                    break
        self._shut_down()

    def _admit(self, channel: Channel) -> None:
        try:
            if not self.closed and channel.same_user():
                if len(self.peers) < MAX_SUBSCRIBERS:
                    self._welcome(_Peer(channel, self._serve))
                    return
                channel.send(_refusal(f"it has {MAX_SUBSCRIBERS} subscribers, which is the most"))
        except BaseException:
            channel.close()
            raise
        channel.close()

    def _welcome(self, peer: _Peer) -> None:
        self._ring.await_pending(_PENDING_SECONDS)
        form = self._ring.form
        body = {"pid": os.getpid(), "home": form.home.api, "kind": form.kind, "shape": list(form.shape)}
        body |= {"dtype": form.dtype.name, "subscribers": len(self.peers), "extensions": wire.EXTENSIONS}
        with self._mutex:
            try:
                with closing(self._ring.board.file.reopen()) as board:
                    peer.channel.send(Message(Type.WELCOME, body=body).encode(), board.handle())
            except OSError as error:
                peer.channel.send(_refusal(f"it cannot send its board: {error}"))
                raise
            peer.thread.start()
            self.peers.append(peer)

    def _serve(self, peer: _Peer) -> None:
        channel = peer.channel
        try:
            with suppress(EOFError, OSError):
                try:
                    while received := channel.receive(None):
                        self._answer(peer, *received)
                except Malformed as error:
                    channel.send(_refusal(f"it dropped this subscriber, of which it says that {error}"))
        finally:
            with self._mutex:
                self.peers.remove(peer)
                channel.close()

    def _answer(self, peer: _Peer, data: bytes, handle: int | None) -> None:
        if handle is not None:
            oshandles.close(handle)
        # A subscriber's messages have no body, so no text of its is ever parsed.
        if handle is not None or len(data) > len(wire.BELL):
            raise Malformed("it sent more than a header")
        message = wire.decode(data)
        if message.type == Type.BELL:
            peer.channel.send(wire.BELL)
        elif message.type == Type.KNOWS:
            peer.extensions = message.slot
        elif message.type in (Type.ASK, Type.ASK_HOST):
            if peer.channel.backed_up():
                raise Malformed("it asks without reading the answers")
            peer.on_host = message.type == Type.ASK_HOST
            try:
                self._send_slot(peer, message.slot, message.index, wait=True)
            except OSError as error:
                peer.channel.send(_refusal(f"it cannot send its memory: {error}"), wait=True)
        else:
            raise Malformed(f"it sent a {message.type.name} message")

    def _send_slot(self, peer: _Peer, number: int, frame: int, *, wait: bool) -> None:
        slot = self._ring.slots.get(number)
        misreads = slot is not None and slot.padded and not peer.extensions & wire.STORED_CHANNELS
        try:
            offer = slot and slot.offer(frame, peer.on_host or misreads)
        except crossbuf.Error as error:
            peer.channel.send(_refusal(f"it cannot copy its frames to host memory: {error}"), wait=wait)
            return
        if not offer:
            peer.channel.send(Message(Type.GONE, number, frame).encode(), wait=wait)
            return
        body, handle = offer
        try:
            peer.channel.send(Message(Type.SLOT, number, frame, body).encode(), handle, wait=wait)
        finally:
            oshandles.close(handle)

    def _stop_accepting(self) -> None:
        if self._stop_once.acquire(False):
            self.closed = True
            self._claim.listener.interrupt()
            self._open.release()

    def close(self) -> None:
        """Leave each subscriber the last frame that the device finishes in time, and give up the name."""
        if self.owner.here:
            try:
                if not self.closed:
                    self.poster.flush()
            finally:
                self._flushed = True
                self._stop_accepting()
                self._acceptor.finish()

    def abandon(self) -> None:
        """`close` for a finalizer. That may run on any thread, while it holds a lock that closing needs."""
        if self.owner.here:
            self._stop_accepting()
            if not isinstance(threading.current_thread(), FeedThread):
                self._acceptor.finish(_FINALIZER_SECONDS)

    def _shut_down(self) -> None:
        if not self._flushed:
            with suppress(crossbuf.WaitTimeout, ValueError):
                self.poster.flush()
        self.poster.stop()
        with closing(self._claim), self._mutex:
            peers, last = list(self.peers), self._ring.notice
            for peer in peers:
                with suppress(OSError):
                    if last.slot:
                        self._send_slot(peer, last.slot, last.frame, wait=False)
                with suppress(OSError):
                    peer.channel.send(Message(Type.BYE).encode())
                peer.channel.interrupt()
        for peer in peers:
            peer.thread.finish()
        self._ring.board.file.close()


def _ring_bells(peers: list[_Peer], mutex: AbstractContextManager[object]) -> None:
    with mutex:
        for peer in peers:
            with suppress(OSError):
                peer.channel.ring()


@atexit.register
def _close_all() -> None:
    for server in list(_running):
        with suppress(crossbuf.WaitTimeout):
            server.close()
