"""Owners: whose a token is, and where each keeps its files."""

import hashlib
import re
from collections.abc import Iterable

DEFAULT_OWNER = "default"
"""Has all that was stored without a token, or before there were owners."""

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.@-]{0,63}")
_FOLDER = "owners"


def owners_by_token(entries: Iterable[str]) -> dict[str, str]:
    """Read entries such as `owner:token` and `token`. An error quotes none, as each is secret."""
    owners: dict[str, str] = {}
    for number, entry in enumerate(entries, 1):
        owner, token = entry.split(":", 1) if ":" in entry else (_own_name(entry), entry)
        if not token or not _NAME.fullmatch(owner):
            raise ValueError(
                f"entry {number} is neither a token nor owner:token, where an owner's name is"
                " up to 64 letters, digits and . _ @ -"
            )
        if owners.setdefault(token, owner) != owner:
            raise ValueError(f"entry {number} gives a token to a second owner")
    return owners


def folder_of(owner: str) -> str:
    """An owner's place in the blob store or the cache, as a prefix of its files' paths."""
    return "" if owner == DEFAULT_OWNER else f"{_FOLDER}/{owner}/"


def owner_of(folder: str) -> str | None:
    """The other way round, if it is an owner's folder."""
    owner = folder.removeprefix(f"{_FOLDER}/").removesuffix("/") or DEFAULT_OWNER
    return owner if _NAME.fullmatch(owner) and folder_of(owner) == folder else None


def _own_name(token: str) -> str:
    """The name is stored and logged, so it is made slow to test guesses of the token against."""
    return "token-" + hashlib.scrypt(token.encode(), salt=b"quantsat", n=2**14, r=8, p=1).hex()[:16]
