"""An individual's link fields are read through `history.roles`, so that all the code agrees on its role."""

import re
from pathlib import Path

import pytest

import evosearch

SOURCE = Path(evosearch.__file__).parent
READERS = ("history/roles.py", "search/export.py", "api/individual.py")
RAW_READ = re.compile(
    r"""
    \.(final_of|duplicate_of|retry_of|inherits_from)\b
    | (\[|getattr\(.*,\ *|attr(getter)?\()["'](spec\.)?(final_of|duplicate_of|retry_of|inherits_from)["']
    | (?<!`)\bspec\.request\b
    | \.index\ *(<|>=)\ *0\b
    """,
    re.VERBOSE,
)


def test_nothing_else_reads_the_link_fields():
    files = {
        path.relative_to(SOURCE).as_posix(): path
        for kind in ("*.py", "*.html")
        for path in SOURCE.rglob(kind)
    }
    assert {*READERS, "report/parts.html"} <= files.keys()
    reads = [
        f"{name}:{number}: {line.strip()}"
        for name, path in files.items()
        if not name.startswith(READERS)
        for number, line in enumerate(path.read_text("utf-8").splitlines(), 1)
        if RAW_READ.search(line)
    ]
    assert not reads, "Ask role_of, links_of or is_own instead."


@pytest.mark.parametrize(
    ("line", "is_raw"),
    [
        ("if individual.spec.final_of:", True),
        ("{{ 'asked for' if spec.request }}", True),
        ("{{ spec['duplicate_of'] }}", True),
        ('getattr(spec, "retry_of")', True),
        ("if individual.index < 0:", True),
        ("for request in spec.requests:", False),
        ("links_of(individual).request", False),
        ("spec.but(final_of=name)", False),
    ],
)
def test_what_counts_as_a_raw_read(line, is_raw):
    assert bool(RAW_READ.search(line)) == is_raw
