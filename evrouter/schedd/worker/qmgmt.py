"""The queue client that the stock router uses, from the library inside the bindings' wheel.

The bindings set one value in a call and cannot submit an ad. This client has transactions, but its
interface is private C++, so it is used only with the series of HTCondor that the tests run with.
"""

import contextlib
import ctypes
import errno
import functools
import os
import time
from collections.abc import Callable
from ctypes import byref, c_bool, c_char_p, c_int, c_void_p
from pathlib import Path
from typing import Any

import classad2
import htcondor2

from evrouter.classad.ad import Ad, decode, encode, one_line
from evrouter.classad.job import JobId
from evrouter.config.table import SUBSYSTEM
from evrouter.errors import CallError, DeniedError, EvrouterError
from evrouter.workers.worker import serve

SERIES = ("23.10", "24.0", "25.0", "25.14")

_TIMEOUT = 20
_NONDURABLE, _NO_ACK = 1, 2
# Of the security layer: no method in common, authentication failed (twice), authorization failed.
_DENIALS = (2005, 2008, 2009, 2010)
_LIMITS = {-2: "MAX_JOBS_SUBMITTED", -3: "MAX_JOBS_PER_OWNER", -4: "MAX_JOBS_PER_SUBMISSION"}
# Room for a C++ object. The largest, a DCSchedd, takes under 1 KB.
_OBJECT_SIZE = 1 << 14

_Key = c_int * 2


class RefusedError(EvrouterError):
    """The schedd said no, in these words. Its transaction cannot be committed."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


class NoSuchJobError(EvrouterError):
    """The job is not in the queue. The transaction can go on."""


class _Library:
    def __init__(self) -> None:
        [path] = Path(htcondor2.__file__).parents[1].glob("htcondor.libs/libcondor_utils*")
        self._dll = ctypes.CDLL(str(path), use_errno=True)
        bind = self._bind
        self.new_schedd = bind("_ZN8DCScheddC1EPKcS1_", None)
        self.connect = bind("_Z8ConnectQR8DCScheddibP11CondorErrorPKc", c_void_p)
        self.disconnect = bind("_Z11DisconnectQP16_Qmgr_connectionbP11CondorError", c_bool)
        self.commit = bind("_Z23RemoteCommitTransactionjP11CondorError")
        self.begin = bind("_Z16BeginTransactionv")
        self.abort = bind("_Z16AbortTransactionv")
        self.set_owner = bind("_Z22QmgmtSetEffectiveOwnerPKc")
        self.allow_protected = bind("_Z33QmgmtSetAllowProtectedAttrChangesi")
        self.new_cluster = bind("_Z10NewClusterP11CondorError")
        self.new_proc = bind("_Z7NewProci")
        self.destroy_proc = bind("_Z11DestroyProcii")
        # 25.14 takes a job's id as a structure, and earlier series as two numbers.
        is_keyed = hasattr(self._dll, "_Z15DeleteAttributeRK10JOB_ID_KEYPKc")
        key, name_again = ("RK10JOB_ID_KEY", "S3_") if is_keyed else ("ii", "S0_")
        self.key: Callable[[JobId], tuple[object, ...]]
        self.key = (lambda job: (_Key(*job),)) if is_keyed else tuple
        self.get = bind(f"_Z19GetAttributeExprNew{key}PKcPPc")
        self.set = bind(f"_Z12SetAttribute{key}PKc{name_again}jP11CondorError")
        self.delete = bind(f"_Z15DeleteAttribute{key}PKc")
        self.error_push = bind("_ZN11CondorError4pushEPKciS1_", None)
        self.error_subsystem = bind("_ZNK11CondorError6subsysEi", c_char_p)
        self.error_code = bind("_ZNK11CondorError4codeEi")
        self.error_message = bind("_ZNK11CondorError7messageEi", c_char_p)
        self.error_clear = bind("_ZN11CondorError5clearEv", None)
        self.parse_ad = bind("_Z16initAdFromStringPKcRN7classad7ClassAdE", c_bool)
        self.spool = bind("_ZN8DCSchedd13spoolJobFilesEiPPN7classad7ClassAdEP11CondorError", c_bool)
        self.free = bind("free", None)
        self.errors = ctypes.create_string_buffer(_OBJECT_SIZE)  # all zero is an empty CondorError

    def take_errors(self) -> list[tuple[bytes, int, str]]:
        """Each subsystem, code and message, the latest first."""
        found: list[tuple[bytes, int, str]] = []
        while subsystem := self.error_subsystem(self.errors, len(found)):
            message = one_line(decode(self.error_message(self.errors, len(found)))).strip()
            found.append((subsystem, self.error_code(self.errors, len(found)), message))
        self.error_clear(self.errors)
        return found

    def _bind(self, symbol: str, result: Any = c_int) -> Any:
        function = getattr(self._dll, symbol)
        function.restype = result
        return function


_library = functools.cache(_Library)


def self_test() -> None:
    """Raises unless the installed bindings can be used. It calls no schedd."""
    version = htcondor2.version().split()[1]
    with contextlib.suppress(AttributeError, OSError, ValueError):
        if version.rpartition(".")[0] in SERIES:
            library = _library()
            library.error_push(library.errors, b"TEST", 7, b"test")
            if library.take_errors() == [(b"TEST", 7, "test")]:
                return
    raise EvrouterError(
        f"the htcondor package {version} cannot be used: evrouter needs the wheel from PyPI of"
        f" one of the series {', '.join(SERIES)}, as in pip install 'htcondor=={SERIES[-1]}.*'"
    )


def use_daemons_credentials() -> None:
    """The bindings would look for tokens in root's home, as they do for a user."""
    if os.getuid() == 0:
        htcondor2.set_subsystem(SUBSYSTEM, htcondor2.SubsystemType.Daemon)
        param = htcondor2.param
        folder = param.get("SEC_TOKEN_DIRECTORY") or param.get("SEC_TOKEN_SYSTEM_DIRECTORY", "")
        param["SEC_TOKEN_DIRECTORY"] = folder


def serve_as_daemon() -> None:
    """The life of a worker."""
    use_daemons_credentials()
    serve()


class Transaction:
    """The schedd serves nobody else until this ends, so prepare first and keep it short.

    A method raises CallError if the connection breaks, and RefusedError if the schedd refuses.
    """

    connections = 0  # how many this process has made

    def __init__(self, sinful: str, *, read_only: bool = False) -> None:
        library = self._library = _library()
        self.last_commit_took = 0.0
        connect = functools.partial(
            library.connect, _schedd(sinful), _TIMEOUT, read_only, library.errors, None
        )
        # The first try after a schedd's restart fails on its stale session.
        for _ in range(2):
            self._connection, errors = connect(), library.take_errors()
            if self._connection:
                Transaction.connections += 1
                return
        why = "; ".join(message for _, _, message in errors) or f"cannot connect to {sinful}"
        denied = any(by == b"AUTHENTICATE" or n in _DENIALS for by, n, _ in errors)
        raise DeniedError(why) if denied else CallError(why)

    def __enter__(self) -> "Transaction":
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        # A schedd that is left with an open transaction counts its whole queue again.
        if isinstance(error, RefusedError):
            self.abort()
        self._library.disconnect(c_void_p(self._connection), False, None)

    def commit(self, *, durable: bool = True) -> None:
        """A durable commit that changes something also makes the ones before it durable."""
        library, started = self._library, time.monotonic()
        self._check(library.commit(0 if durable else _NONDURABLE, library.errors), "commit")
        library.take_errors()  # warnings
        self.last_commit_took = time.monotonic() - started

    def begin_next(self) -> None:
        self._check(self._library.begin(), "begin a transaction")

    def abort(self) -> None:
        self._library.abort()

    def act_as(self, user: str) -> None:
        """Go on with this user's rights alone."""
        advice = "(see QUEUE_SUPER_USERS and QUEUE_SUPER_USER_MAY_IMPERSONATE)"
        self._check(self._library.set_owner(encode(user)), f"let the router act as {user} {advice}")

    def allow_protected_attributes(self, allow: bool) -> None:
        """They are all that the daemon can write in a job and its owner cannot."""
        self._check(self._library.allow_protected(allow), "change the connection's rights")

    def get(self, job: JobId, name: str) -> str | None:
        """Raises NoSuchJobError."""
        library, value = self._library, c_char_p()
        if (result := library.get(*library.key(job), encode(name), byref(value))) >= 0:
            text = decode(value.value or b"")
            library.free(value)
            return text
        if ctypes.get_errno() != errno.EINVAL:
            self._check(result, f"read {name}", job)
        return None

    def set(self, job: JobId, values: dict[str, str | None], *, wait: bool = False) -> None:
        """None deletes. Without `wait`, a value's refusal comes only with the commit."""
        library, flags = self._library, 0 if wait else _NO_ACK
        key = library.key(job)
        for name, value in values.items():
            if value is None:
                result = library.delete(*key, encode(name))
            elif "\0" in value:
                raise RefusedError(errno.EINVAL, f"the value of {name} has a null byte")
            else:
                result = library.set(*key, encode(name), encode(value), flags, None)
            if result < 0:
                self._check(result, f"{'delete' if value is None else 'set'} {name}", job)

    def new_cluster(self) -> int:
        return self._check(self._library.new_cluster(self._library.errors), "start a cluster")

    def new_proc(self, cluster: int) -> JobId:
        proc = self._library.new_proc(cluster)
        if proc in _LIMITS:
            raise RefusedError(proc, f"{_LIMITS[proc]} exceeded")
        return JobId(cluster, self._check(proc, "add a job"))

    def destroy(self, job: JobId) -> None:
        """Have a finished job leave the queue now, unless its LeaveJobInQueue holds."""
        with contextlib.suppress(RefusedError):  # it has left, or is not finished after all
            self._check(self._library.destroy_proc(*job), "let the job go")

    def _check(self, result: int, what: str, job: JobId | None = None) -> int:
        if result >= 0:
            return result
        code, errors = abs(ctypes.get_errno()), self._library.take_errors()
        if code == errno.ETIMEDOUT:  # the client's word for any broken connection
            raise CallError("the connection to the schedd broke")
        if job and code == errno.ENOENT:
            raise NoSuchJobError(str(job))
        words = errors[0][2] if errors else f"it would not {what}: {os.strerror(code)}"
        raise RefusedError(code, words)


def spool(sinful: str, ad: Ad) -> None:
    """Send the input files of the job whose ad this is."""
    library, holder = _library(), classad2.ClassAd()
    # The bindings keep the C++ object's address just behind their handle's Python header.
    native = c_void_p.from_address(id(holder._handle) + object.__basicsize__)
    library.parse_ad(encode(ad.long_form()), native)
    is_sent = library.spool(_schedd(sinful), 1, byref(native), library.errors)
    errors = library.take_errors()
    if not is_sent:
        raise CallError("; ".join(message for _, _, message in errors) or "spooling failed")


@functools.lru_cache(4)
def _schedd(sinful: str) -> object:
    schedd = ctypes.create_string_buffer(_OBJECT_SIZE)
    _library().new_schedd(schedd, sinful.encode(), None)
    return schedd
