"""The host's PCRE2, which its HTCondor uses. Every pattern in a route is run by it.

The bindings bring a PCRE2 from 2018, to which newer spellings such as `(*nla:x)` are errors.
Symbols that are already global win over theirs, so import this before the bindings.
"""

import ctypes
import weakref
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_uint32, c_void_p

CASELESS, MULTILINE, UNGREEDY, ANCHORED = 0x8, 0x400, 0x40000, 0x80000000
_NO_MATCH = -1

_dll = ctypes.CDLL("libpcre2-8.so.0", ctypes.RTLD_GLOBAL)
for _name, _result, _arguments in (
    ("compile", c_void_p, (c_char_p, c_size_t, c_uint32, c_void_p, c_void_p, c_void_p)),
    ("code_free", None, (c_void_p,)),
    ("match_data_create_from_pattern", c_void_p, (c_void_p, c_void_p)),
    ("match_data_free", None, (c_void_p,)),
    ("match", c_int, (c_void_p, c_char_p, c_size_t, c_size_t, c_uint32, c_void_p, c_void_p)),
    ("get_ovector_pointer", POINTER(c_size_t), (c_void_p,)),
    ("get_error_message", c_int, (c_int, c_char_p, c_size_t)),
):
    _function = getattr(_dll, f"pcre2_{_name}_8")
    _function.restype, _function.argtypes = _result, _arguments


class PatternError(ValueError):
    """PCRE2 does not accept the pattern, or gave up on a match."""


class Pattern:
    def __init__(self, pattern: bytes, options: int = 0) -> None:
        error, offset = c_int(), c_size_t()
        self._code = _dll.pcre2_compile_8(
            pattern, len(pattern), options, byref(error), byref(offset), None
        )
        if not self._code:
            raise PatternError(f"not a valid regular expression: {_message(error.value)}")
        weakref.finalize(self, _dll.pcre2_code_free_8, self._code)

    def groups(self, subject: bytes) -> list[bytes]:
        """The first match, then its groups up to the last one used. Empty if there is none."""
        data = _dll.pcre2_match_data_create_from_pattern_8(self._code, None)
        try:
            count = _dll.pcre2_match_8(self._code, subject, len(subject), 0, 0, data, None)
            if count < _NO_MATCH:
                raise PatternError(_message(count))
            edges = _dll.pcre2_get_ovector_pointer_8(data)
            return [subject[edges[2 * n] : edges[2 * n + 1]] for n in range(count)]
        finally:
            _dll.pcre2_match_data_free_8(data)


def _message(code: int) -> str:
    text = ctypes.create_string_buffer(256)
    _dll.pcre2_get_error_message_8(code, text, len(text))
    return text.value.decode()
