"""Write a job router hook as a Python function of ads.

    from evrouter import hooklib

    def add_project(job: hooklib.Ad) -> hooklib.Ad:
        job.setdefault("ProjectName", "physics")
        return job

    if __name__ == "__main__":
        hooklib.translate(add_project)

The same file runs once for each job, under the stock router too, and as a long-lived hook.
This module needs only Python 3.9, and can be copied beside a hook.
"""

from __future__ import annotations

import json
import math
import os
import re
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from typing import NamedTuple, NoReturn, Union

_SEPARATOR = "\n------\n"
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]*)?([eE][-+]?[0-9]+)?")
_WORDS = {"true": True, "false": False, "undefined": None}


class Refuse(Exception):
    """From a translate hook: hold the job, with this message as the reason."""

    exit_code = 77


class TryAgain(Exception):
    """Fail this attempt. Any other exception does the same, with its traceback."""

    exit_code = 75


class RunAgain(Exception):
    """From a finalize hook: drop the result, and route the job again."""

    exit_code = 1


class Expression(NamedTuple):
    """Any value that is not a plain constant, as ClassAd text."""

    text: str


Value = Union[str, int, float, bool, Expression, None]  # noqa: UP007


class Ad(MutableMapping[str, Value]):
    """Names are case-insensitive. A value that is not set anew keeps its exact text."""

    def __init__(self, values: Mapping[str, Value] | None = None, **more: Value) -> None:
        self._entries: dict[str, tuple[str, str]] = {}
        self.route = ""  # the route's name, in a translate hook
        self.attempt = 1
        self.routing_id = ""  # the same for all hooks of one copy; empty under the stock router
        self.update(values or {}, **more)

    @classmethod
    def parse(cls, text: str) -> Ad:
        """From `Name = value` lines, as `condor_q -long` prints them."""
        ad = cls()
        for line in text.split("\n"):
            name, equals, value = line.partition("=")
            if equals:
                ad._entries[name.strip().lower()] = (name.strip(), value.strip())
        return ad

    def __str__(self) -> str:
        return "".join([f"{name} = {text}\n" for name, text in self._entries.values()])

    def __repr__(self) -> str:
        return f"Ad({dict(self)!r})"

    def __iter__(self) -> Iterator[str]:
        return iter([name for name, _ in self._entries.values()])

    def __len__(self) -> int:
        return len(self._entries)

    def __delitem__(self, name: str) -> None:
        del self._entries[name.lower()]

    def __getitem__(self, name: str) -> Value:
        _, text = self._entries[name.lower()]
        inner = text[1:-1]
        if len(text) > 1 and text[0] == text[-1] == '"' and inner.count('"') == inner.count('\\"'):
            return inner.replace('\\"', '"')
        if number := _NUMBER.fullmatch(text):
            return float(text) if any(number.groups()) else int(text)
        return _WORDS.get(text.lower(), Expression(text))

    def __setitem__(self, name: str, value: Value) -> None:
        if isinstance(value, Expression):
            text = value.text
        elif isinstance(value, str):
            text = '"' + value.replace('"', '\\"') + '"'
        elif value is None or isinstance(value, bool):
            text = "undefined" if value is None else str(value).lower()
        elif isinstance(value, (int, float)) and math.isfinite(value):
            text = repr(value)
        else:
            raise TypeError(f"{name} cannot be set to {value!r}")
        if "\n" in text or not _NAME.fullmatch(name):
            raise ValueError(f"{name!r} is no attribute name, or its value has a line break")
        self._entries[name.lower()] = (name, text)


def translate(function: Callable[[Ad], Ad]) -> NoReturn:
    """Be a translate hook. The function returns the whole job."""

    def hook(ads: list[Ad]) -> str:
        if not isinstance(job := function(ads[0]), Ad):
            raise TypeError(f"{function.__name__} must return the job, not {job!r}")
        return str(job)

    _serve(hook, first_is_route=True)


def update(function: Callable[[Ad], Mapping[str, Value] | None]) -> NoReturn:
    """Be an update hook. The function gets the copy, and returns values for it or None."""
    _serve(lambda ads: _changes(ads[0], lambda: function(ads[0])))


def finalize(function: Callable[[Ad, Ad], Mapping[str, Value] | None]) -> NoReturn:
    """Be a finalize hook. The function gets the original and the copy, and returns as `update`."""
    _serve(lambda ads: _changes(ads[0], lambda: function(ads[0], ads[1])))


def cleanup(function: Callable[[Ad], object]) -> NoReturn:
    """Be a cleanup hook. The function gets the copy, or the job if it never got one."""

    def hook(ads: list[Ad]) -> str:
        function(ads[0])
        return ""

    _serve(hook)


def _changes(given: Ad, call: Callable[[], Mapping[str, Value] | None]) -> str:
    """Only what differs, as the stock router reads no more than 10 KB."""
    before = set(str(given).split("\n"))
    values = call()
    lines = str(values if isinstance(values, Ad) else Ad(values)).split("\n")
    return "".join(f"{line}\n" for line in lines if line not in before)


def _serve(hook: Callable[[list[Ad]], str], *, first_is_route: bool = False) -> NoReturn:
    # From here on, whatever the hook or its children print goes to standard error.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    def attempt(text: str, number: int, routing_id: str) -> tuple[int, str, str]:
        parts = text.split(_SEPARATOR)
        ads = [Ad.parse(part) for part in parts[first_is_route:]]
        route = re.search(r'\bName = "(.*?)"', parts[0]) if first_is_route else None
        for ad in ads:
            ad.route, ad.attempt, ad.routing_id = route[1] if route else "", number, routing_id
        try:
            return 0, hook(ads), ""
        except (Refuse, TryAgain, RunAgain) as verdict:
            return verdict.exit_code, "", f"{verdict}\n"
        except Exception:
            return TryAgain.exit_code, "", traceback.format_exc()
        finally:
            sys.stdout.flush()

    if not os.environ.get("EVROUTER_PERSISTENT"):
        text = requests.read().decode(errors="surrogateescape")
        number = int(os.environ.get("EVROUTER_ATTEMPT", "1"))
        code, output, error = attempt(text, number, os.environ.get("EVROUTER_ROUTING_ID", ""))
        answers.write(output.encode(errors="surrogateescape"))
        answers.flush()
        sys.stderr.write(error)
        sys.exit(code)
    for request in map(json.loads, requests):
        code, output, error = attempt(request["input"], request["attempt"], request["routing_id"])
        answers.write(json.dumps({"exit": code, "output": output, "error": error}).encode() + b"\n")
        answers.flush()
    sys.exit(0)
