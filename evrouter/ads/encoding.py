"""Jobs and files can hold any bytes. These two keep them intact on the way through `str`."""


def decode(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def one_line(text: str, limit: int = 1000) -> str:
    """Make untrusted text safe for a log line, a terminal or a string attribute."""
    text = text[:limit]
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else " " if c.isspace() else "?" for c in text)
