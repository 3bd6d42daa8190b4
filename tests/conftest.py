import signal

import pytest

pytest_plugins = ["tests.harness.cluster"]


def pytest_configure(config):
    config.addinivalue_line("markers", "cluster: uses the `cluster` fixture, directly or not")
    # Background jobs ignore Ctrl-C, and nohup SIGHUP. So would every program that the tests signal.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "cluster" in item.fixturenames:
            item.add_marker("cluster")
