"""What can be checked of the Markdown pages: their links, their specs and the commands that they show."""

import functools
import re
import shlex
from collections import Counter
from urllib.parse import unquote, urlsplit

import pytest
import typer
from markdown_it import MarkdownIt

from evosearch.cli.app import app
from tests.harness.programs import ROOT
from tests.unit.cli.commands import evosearch

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
PROGRAM = typer.main.get_command(app)
for_each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


@functools.cache
def tokens_of(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def links_in(page):
    inline = [child for token in tokens_of(page) for child in token.children or ()]
    return [
        token.attrs.get("href") or token.attrs["src"]
        for token in inline
        if token.type in ("link_open", "image")
    ]


def anchors_in(page):
    """As GitHub makes them from the headings."""
    tokens, seen, anchors = tokens_of(page), Counter(), set()
    for position, token in enumerate(tokens):
        if token.type == "heading_open":
            title = "".join(child.content for child in tokens[position + 1].children)
            anchor = re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
            anchors.add(f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor)
            seen[anchor] += 1
    return anchors


def target_of(page, link):
    """None for a link to another site."""
    parts = urlsplit(link)
    if parts.scheme:
        return None
    return (page.parent / unquote(parts.path)).resolve() if parts.path else page


def broken_links_in(page):
    broken = []
    for link in links_in(page):
        target, anchor = target_of(page, link), unquote(urlsplit(link).fragment)
        if target and (not target.exists() or (anchor and anchor not in anchors_in(target))):
            broken.append(link)
    return broken


def blocks_in(page, language):
    return [token.content for token in tokens_of(page) if token.type == "fence" and token.info == language]


@for_each_page
def test_every_link_resolves(page):
    assert broken_links_in(page) == []


def test_a_missing_file_or_heading_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("## Use `run()`, twice\n[a](#use-run-twice) [b](page.md#gone) ![c](gone.png) `[d](code)`")
    assert broken_links_in(page) == ["page.md#gone", "gone.png"]


def test_the_readme_leads_to_every_page():
    reached = [ROOT / "README.md"]
    for page in reached:
        reached += {target_of(page, link) for link in links_in(page)}.intersection(PAGES).difference(reached)
    assert sorted(reached) == PAGES


def test_every_whole_spec_is_valid(tmp_path):
    blocks = [block for page in PAGES for block in blocks_in(page, "yaml")]
    specs = [block for block in blocks if "kind: EvolutionSearch" in block]
    assert specs
    for spec in specs:
        (tmp_path / "search.yaml").write_text(spec)
        outcome = evosearch("validate", tmp_path / "search.yaml")
        assert outcome.code == 0, spec + outcome.err


def test_every_command_that_is_shown_has_those_options():
    text = "\n".join(block for page in PAGES for block in blocks_in(page, "sh")).replace("\\\n", " ")
    lines = re.findall(r"^evosearch ([^>|\n]*)", text, re.MULTILINE)
    assert lines
    for line in lines:
        command, words = PROGRAM, shlex.split(line, comments=True)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        command.make_parser(command.context_class(command)).parse_args(words)


def test_the_table_of_commands_lists_them_all():
    page = (ROOT / "docs/commands.md").read_text()
    table = page[: page.index("| exit code")]
    assert set(PROGRAM.commands) <= set(re.findall(r"`(\w+)", table))
