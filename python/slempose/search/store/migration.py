"""Catalogues of format version 1. Readers use them as they are; the first writer upgrades them.

Version 2 added the last five columns of `sources`, and found files by place and content.
"""

import sqlite3

VERSION_1_FILES = """
CREATE TABLE sources (
    id PRIMARY KEY, root INTEGER, file, size INTEGER, modified INTEGER, digest BLOB, step INTEGER
) WITHOUT ROWID;
CREATE INDEX sources_by_stamp ON sources (size, modified);
"""

# Without `changed`, the next update compares each file's bytes, and then records its date and pixels.
_AS_VERSION_2 = """
SELECT id, root, file, size, modified, digest, step,
    root IS NULL OR id IS NOT file AS named, NULL AS changed, NULL AS date, NULL AS width, NULL AS height
FROM main.{}
"""


def present_as_version_2(database: sqlite3.Connection) -> None:
    """For this connection only, so that it works on a read-only disk."""
    database.execute("PRAGMA temp_store = MEMORY")
    database.execute(f"CREATE TEMP VIEW sources AS {_AS_VERSION_2.format('sources')}")


def upgrade(database: sqlite3.Connection, statements: list[str]) -> None:
    """Inside a transaction. `statements` create what version 2 has in place of `VERSION_1_FILES`."""
    database.execute("ALTER TABLE sources RENAME TO former_sources")
    for statement in statements:
        database.execute(statement)
    database.execute(f"INSERT INTO sources {_AS_VERSION_2.format('former_sources')}")
    database.execute("DROP TABLE former_sources")
