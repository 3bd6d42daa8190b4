"""The code that `evosearch submit` sends along with a search, and the packages that it needs."""

from typing import Annotated

from pydantic import Field

from evosearch.api.base import Model, Record

MOST_PARTS = 256
# The program that calls the function of `evosearch.submit(function=...)`, within the code.
FUNCTION_PROGRAM = ".evosearch/call_function.py"

Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{20}$", max_length=20)]
RelativePath = Annotated[str, Field(pattern=r"^[^/\x00][^\x00]*$", max_length=1024)]


class Requirements(Model):
    file: RelativePath
    """A requirements file for pip, within the code."""
    digest: Digest
    """A digest of that file and of those that it names. When it changes, they are resolved again."""


class Code(Model):
    parts: Annotated[list[Digest], Field(min_length=1, max_length=MOST_PARTS)]
    """The parts of a tar.gz archive, in order. Each is the key `part` of a Secret `evosearch-code-DIGEST`."""
    requirements: Requirements | None = None
    """Packages to add to the image's. They are resolved once, by a Job without a GPU."""
    working_dir: RelativePath | None = None
    """The folder within the code in which the trainer starts. If absent, its root."""
    data_link: RelativePath | None = None
    """A path in the code, or beside it, that leads to /data."""


class Packages(Record):
    digest: str
    """A digest of the requirements and the image that these were resolved for."""
    pins: tuple[str, ...] = ()
    """Each package that the image lacks, at its exact version."""
