"""Reads a source's columns, and fills in who is meant: by handle, by file, or by a post's URI."""

from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from replay.readers import cells
from replay.readers.reading import Reading
from replay.readers.source import HANDLE_COLUMNS, Block, Source, is_blank, missing_column

_AUTHOR_IN_URI = r"^at://(?P<author>[^/]+)/"


def spellings_of(
    source: Source, required: Sequence[str], optional: Sequence[str], reading: Reading
) -> dict[str, str]:
    """As `Source.find`, but a required column may be absent if something stands in for it."""
    renames, stand_ins = source.renames(reading.renames), {}
    for name, of_handles in HANDLE_COLUMNS.items() if reading.by_handle else ():
        is_wanted = name in (*required, *optional) and name not in renames
        if is_wanted and (own := source.spelling(of_handles)):
            stand_ins[of_handles] = own
    spared = {name for name in required if HANDLE_COLUMNS.get(name) in stand_ins}
    if source.viewer and not source.spelling(renames.get("viewer", "viewer")):
        spared.add("viewer")
        renames = {name: own for name, own in renames.items() if name != "viewer"}
    lacks_author = "author" in {*required} - spared - {*renames} and not source.spelling("author")
    if lacks_author and (post := source.spelling(renames.get("post", "post"))):
        spared.add("author")
        stand_ins["post"] = post
    needed = [name for name in required if name not in spared]
    return source.find(needed, [*required, *optional], renames) | stand_ins


def read_people(
    source: Source, required: Sequence[str], optional: Sequence[str], reading: Reading
) -> Iterator[Block]:
    spellings = spellings_of(source, required, optional, reading)
    post = None
    if "author" in spellings and "post" not in spellings:
        post = source.spelling(source.renames(reading.renames).get("post", "post"))
    for block in source.read_with_posts(spellings, post) if post else source.read(spellings):
        if source.viewer and "viewer" not in spellings:
            block.columns["viewer"] = pa.repeat(source.viewer, len(block))
        if "author" in required and "post" in block.columns:
            _take_authors_from_posts(block)
        if reading.by_handle:
            _use_handles(block)
        if "author" in required and not {"author", HANDLE_COLUMNS["author"]} & {*spellings}:
            nameless = is_blank(cells.texts(block, "author"))
            if source.is_whole and nameless.all():
                raise missing_column(source.name, "author", reading.renames, source.column_names)
            block.object_to(nameless, "there is no column 'author', and the post is no at:// URI")
        yield block


def _folded(ids: pa.StringArray) -> pa.StringArray:
    return pc.utf8_lower(pc.utf8_ltrim(pc.utf8_trim_whitespace(ids), "@"))


def _take_authors_from_posts(block: Block) -> None:
    block.columns["author"] = authors = cells.ids(block, "author")
    if (nameless := is_blank(authors)).any():
        found = pc.extract_regex(cells.texts(block, "post").filter(nameless), _AUTHOR_IN_URI)
        block.columns["author"] = pc.replace_with_mask(authors, nameless, pc.struct_field(found, 0))


def _use_handles(block: Block) -> None:
    """An account whose handle is not known keeps its id, and so stays apart from the others."""
    viewer_ids = cells.ids(block, "viewer")
    for name, of_handles in HANDLE_COLUMNS.items():  # the viewer first
        if name in block.columns or of_handles in block.columns:
            handles, ids = cells.ids(block, of_handles), cells.ids(block, name)
            handles = _folded(pc.if_else(is_blank(handles), ids, handles))
            # A viewer who is named by id must still be known as the author of its own posts.
            if name != "viewer" and (is_own := cells.where(pc.equal(ids, viewer_ids))).any():
                handles = pc.if_else(is_own, block.columns["viewer"], handles)
            block.columns[name] = handles
