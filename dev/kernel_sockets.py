"""A pytest plugin that connects to each kernel through files, on the systems that allow it.

A TCP port can be taken between its choice and the kernel's start. That kernel dies, and its client waits for ever.
"""

import os
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from jupyter_client import AsyncKernelManager


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call() -> Iterator[None]:
    with TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        start = AsyncKernelManager.start_kernel

        async def through_files(self: AsyncKernelManager, **options: object) -> None:
            self.transport, self.ip = "ipc", str(Path(folder, "kernel"))
            await start(self, **options)

        if os.name == "posix":
            patch.setattr(AsyncKernelManager, "start_kernel", through_files)
        return (yield)
