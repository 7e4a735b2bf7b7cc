"""Settings, from QUANTSAT_* variables. docs/operations.md is the reference."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, ByteSize, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from quantsat.ir.errors import InputError
from quantsat.solver.records import explain

_MIB, _GIB = 2**20, 2**30


def _split(tokens: object) -> object:
    return tokens.replace(",", " ").split() if isinstance(tokens, str) else tokens


def _postgresql(url: SecretStr) -> SecretStr:
    if not url.get_secret_value().startswith("postgresql://"):
        raise ValueError("expected a URL such as postgresql://user:password@host/database")
    return url


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="QUANTSAT_", env_ignore_empty=True, frozen=True, allow_inf_nan=False
    )

    home: Annotated[Path, AfterValidator(lambda path: path.expanduser().resolve())] = Path(
        "~/.cache/quantsat"
    )
    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=0, le=65535)
    tokens: Annotated[list[SecretStr], NoDecode, BeforeValidator(_split)] = []
    database_url: Annotated[SecretStr, AfterValidator(_postgresql)] | None = None
    blob_url: str | None = Field(default=None, pattern="^s3://.+")

    max_body: ByteSize = ByteSize(256 * _MIB)
    max_blob: ByteSize = ByteSize(32 * _GIB)
    max_ops: int = Field(default=500_000, gt=0)
    max_queue: int = Field(default=1000, gt=0)
    max_requests: int = Field(default=256, gt=0)

    request_processes: int = Field(default=8, ge=2)
    request_seconds: float = Field(default=300, gt=0)
    request_memory: ByteSize = ByteSize(4 * _GIB)

    jobs: int = Field(default=1, ge=0)
    job_seconds: float = Field(default=4 * 3600, gt=0)
    job_memory: ByteSize = ByteSize(16 * _GIB)
    job_attempts: int = Field(default=20, gt=0)
    takeover_seconds: float = Field(default=60, ge=3)
    shutdown_seconds: int = Field(default=10, ge=0)

    retention_days: float = Field(default=7, gt=0)
    max_cache: ByteSize = ByteSize(20 * _GIB)

    @property
    def cache(self) -> Path:
        return self.home / "cache"

    @property
    def retention_seconds(self) -> float:
        return self.retention_days * 24 * 3600


def load_settings(**overrides: object) -> Settings:
    try:
        return Settings(**overrides)  # type: ignore[arg-type]
    except ValidationError as error:
        fault = explain(error)
        raise InputError(fault.message, f"QUANTSAT_{fault.location}".upper()) from None
