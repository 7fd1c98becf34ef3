"""The tailer and its two parsers."""
