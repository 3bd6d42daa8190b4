import signal

import pytest

pytest_plugins = ["tests.harness.cluster"]


def pytest_configure(config):
    config.addinivalue_line("markers", "cluster: uses the `cluster` fixture, directly or not")
    # A shell's background jobs ignore Ctrl-C, and so would every program that the tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "cluster" in item.fixturenames:
            item.add_marker("cluster")
