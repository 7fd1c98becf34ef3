"""The runbook as one web page, which Prometheus serves so that it opens while evrouter is down."""

import re
from pathlib import Path

from markdown_it import MarkdownIt

_ROOT = Path(__file__).parents[1]
PAGE = _ROOT / "deploy/prometheus/evrouter-runbook.html"

_HEAD = """\
<!doctype html>
<!-- `python -m grafana` writes this from docs/runbook.md. -->
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>evrouter runbook</title>
<style>
  :root { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif }
  body { max-width: 50em; margin: auto; padding: 0 1em 80vh; overflow-wrap: break-word }
  h2 { margin-top: 2em }
  :target { background: #fc04 }
  pre, table { display: block; overflow-x: auto }
  pre { background: #8882; padding: .6em }
  table { border-collapse: collapse }
  td, th { border: 1px solid #8886; padding: .3em .6em; text-align: left; vertical-align: top }
</style>
"""


def runbook_page() -> str:
    body = MarkdownIt().enable("table").render((_ROOT / "docs/runbook.md").read_text())
    return _HEAD + re.sub(r"<h2>(\w+)<", lambda h: f'<h2 id="{h[1].lower()}">{h[1]}<', body)
