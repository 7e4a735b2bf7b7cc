"""Settings, from QUANTSAT_* variables. docs/operations.md is the reference."""

import os
import re
from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import AfterValidator, BeforeValidator, ByteSize, Field, SecretStr, ValidationError
from pydantic_core import PydanticUseDefault
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from quantsat.app.owners import folder_of, owners_by_token
from quantsat.ir.errors import InputError
from quantsat.solver.records import explain

_MIB, _GIB = 2**20, 2**30

# Parsers quote what they cannot read, which in a mistyped URL is often the password.
_POSTGRESQL = re.compile(
    r"postgresql://([^@/:]*(:[^@]*)?@)?([^@/:?]*|\[[^@/\]]*\])(:[0-9]+)?(/[^@?]*)?(\?.*)?"
)


def _home(path: Path) -> Path:
    # A container's user may have no home. `Path.expanduser` would then raise.
    expanded = os.path.expanduser(path)  # noqa: PTH111
    return Path("/nonexistent" if expanded.startswith("~") else expanded).resolve()


def _unless_service_link(port: object) -> object:
    """Kubernetes sets QUANTSAT_PORT=tcp://… in every pod beside a service named quantsat."""
    if isinstance(port, str) and port.startswith("tcp://"):
        raise PydanticUseDefault
    return port


def _owners(entries: object) -> object:
    if isinstance(entries, str):
        return owners_by_token(entries.replace(",", " ").split())
    return entries


def _postgresql(url: SecretStr) -> SecretStr:
    if not _POSTGRESQL.fullmatch(url.get_secret_value()):
        raise ValueError(
            "expected a URL such as postgresql://user:password@host/database,"
            " with any @ in the password written as %40"
        )
    return url


class CacheSettings(BaseSettings):
    """All that a run in-process reads, so that no setting of the service can fail one."""

    model_config = SettingsConfigDict(
        env_prefix="QUANTSAT_", env_ignore_empty=True, frozen=True, allow_inf_nan=False
    )

    home: Annotated[Path, AfterValidator(_home)] = Path("~/.cache/quantsat")
    retention_days: float = Field(default=7, gt=0)
    max_cache: ByteSize = ByteSize(20 * _GIB)

    @property
    def cache(self) -> Path:
        return self.home / "cache"

    def cache_of(self, owner: str) -> Path:
        """Were it shared, a quick answer would tell one owner what another has quantized."""
        return self.cache / folder_of(owner)

    @property
    def retention_seconds(self) -> float:
        return self.retention_days * 24 * 3600


class Settings(CacheSettings):
    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535), BeforeValidator(_unless_service_link)] = 8000
    tokens: Annotated[dict[SecretStr, str], NoDecode, BeforeValidator(_owners)] = {}
    """The owner of each."""
    database_url: Annotated[SecretStr, AfterValidator(_postgresql)] | None = None
    blob_url: str | None = Field(default=None, pattern="^s3://[^@:/]+(/.*)?$")

    max_body: ByteSize = ByteSize(256 * _MIB)
    max_blob: ByteSize = ByteSize(32 * _GIB)
    blob_quota: ByteSize = ByteSize(256 * _GIB)
    max_ops: int = Field(default=500_000, gt=0)
    max_queue: int = Field(default=1000, gt=0)
    max_requests: int = Field(default=256, gt=0)
    silence_seconds: float = Field(default=60, gt=0)

    request_processes: int = Field(default=8, ge=2)
    request_seconds: float = Field(default=300, gt=0)
    request_memory: ByteSize = ByteSize(4 * _GIB)

    jobs: int = Field(default=1, ge=0)
    job_seconds: float = Field(default=4 * 3600, gt=0)
    job_memory: ByteSize = ByteSize(16 * _GIB)
    job_attempts: int = Field(default=20, gt=0)
    takeover_seconds: float = Field(default=60, ge=3)
    shutdown_seconds: int = Field(default=10, ge=0)


SettingsT = TypeVar("SettingsT", bound=CacheSettings)


def load_settings(kind: type[SettingsT], **overrides: object) -> SettingsT:
    try:
        return kind(**overrides)  # type: ignore[arg-type]
    except ValidationError as error:
        fault = explain(error)
        raise InputError(fault.message, f"QUANTSAT_{fault.location}".upper()) from None
