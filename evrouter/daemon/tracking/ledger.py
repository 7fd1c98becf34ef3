"""Each copy's original and route, on disk.

The ads say the same, but users can edit those while the router is stopped.
"""

import asyncio
import time

from evrouter.control.state_file import StateFile, Versioned
from evrouter.control.state_folder import StateFolder
from evrouter.daemon.tracking.copies import Copies, Link

FILE_NAME = "copies.json"
FORMAT_VERSION = 1

# The file is written whole, so it waits a little, and then takes a small share of the time.
_GATHER, _SHORTEST_REST, _SHARE = 0.2, 2, 0.01


class _Content(Versioned):
    router: str
    links: list[Link]


class Ledger:
    def __init__(self, folder: StateFolder, router: str, copies: Copies) -> None:
        self._router, self._copies = router, copies
        self.file = StateFile(folder, FILE_NAME, _Content, FORMAT_VERSION, 0o600)
        content = self.file.load("pairs were adopted by their ads alone")
        if content and content.router == router:
            copies.expect(content.links)
        self._outdated = asyncio.Event()
        # A link that has ended can stay in the file: its copy has gone, or is on its way out.
        copies.on_link = self._outdated.set

    async def run(self) -> None:
        """Call once all copies have been linked."""
        while True:
            await self._outdated.wait()
            await asyncio.sleep(_GATHER)
            started = time.monotonic()
            await self.save()
            await asyncio.sleep(max((time.monotonic() - started) / _SHARE, _SHORTEST_REST))

    async def save(self) -> None:
        self._outdated.clear()
        links = self._copies.links()
        if await self.file.save(_Content(FORMAT_VERSION, self._router, links)):
            self._outdated.set()
