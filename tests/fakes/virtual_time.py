"""An event loop in which time passes only when every task waits, and then at once."""

import asyncio
import functools
import selectors


class _Selector(selectors.DefaultSelector):
    seconds = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "every task waits for ever"
        self.seconds += timeout
        return []


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        super().__init__(_Selector())

    def time(self):
        return self._selector.seconds

    def run_in_executor(self, executor, function, *args):
        """In this thread, since time would run on while another worked."""

        async def call():
            return function(*args)

        return self.create_task(call())


@functools.cache
def shared_loop():
    """One for all tests, since the operator's locks belong to the first loop that waits for them."""
    return VirtualLoop()
