"""Warnings and notes about a survey go to the run that collects them, and are also logged.

A run's record never depends on how logging is set up, or on what another run in the same process says.
"""

import logging
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass

from fieldkit.core.context import scoped

_log = logging.getLogger("fieldkit")


@dataclass(frozen=True)
class Message:
    text: str
    is_warning: bool


_collectors: ContextVar[tuple[list[Message], ...]] = ContextVar("collectors", default=())


def warn(text: str) -> None:
    """Tell the user of something that limits the result. A run's report prints its first sentence."""
    send(Message(text, is_warning=True))


def inform(text: str) -> None:
    """Tell the user what is being done for them."""
    send(Message(text, is_warning=False))


def send(message: Message) -> None:
    for messages in _collectors.get():
        messages.append(message)
    _log.log(logging.WARNING if message.is_warning else logging.INFO, "%s", message.text)


def collect_into(messages: list[Message]) -> AbstractContextManager[None]:
    """Append to the list every message that the block, or a task that it starts, sends."""
    return scoped(_collectors, (*_collectors.get(), messages))


def collect_apart(messages: list[Message]) -> AbstractContextManager[None]:
    """Collect into this list alone, so that the messages of tasks can be passed on in the tasks' order."""
    return scoped(_collectors, (messages,))


def pass_on(collected: list[Message]) -> None:
    for messages in _collectors.get():
        messages.extend(collected)
