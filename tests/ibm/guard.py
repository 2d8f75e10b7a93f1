"""Refuses every network address but the stand-in's. Run as a module, it is a guarded qsc."""

import os
import sys

PORT_VARIABLE = "QSC_TEST_GUARD_PORT"
_SENDING = ("socket.connect", "socket.sendto", "socket.sendmsg")
_LOOKING_UP = ("socket.gethostbyname", "socket.gethostbyaddr", "socket.getnameinfo")


class Refused(BaseException):
    """Not an Exception, which IBM's client would swallow."""


def _audit(event, arguments):
    if not event.startswith("socket.") or PORT_VARIABLE not in os.environ:
        return
    if event in _SENDING:
        address = arguments[1]
    elif event == "socket.getaddrinfo":
        address = arguments[:2]
    elif event in _LOOKING_UP:
        address = None
    else:
        return
    if address != ("127.0.0.1", int(os.environ[PORT_VARIABLE])):
        raise Refused(f"{event} {arguments}")


sys.addaudithook(_audit)

if __name__ == "__main__":
    assert PORT_VARIABLE in os.environ
    from qsc.cli.main import app

    app(prog_name="qsc")
