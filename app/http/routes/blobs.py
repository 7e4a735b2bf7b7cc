"""An owner's blobs: uploads, downloads, their list and their removal."""

import hashlib
from datetime import UTC, datetime
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response
from fastapi import Path as InPath
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from quantsat.app.blobs import Blob
from quantsat.app.errors import ServiceError
from quantsat.app.http.bodies import batches_of, declared_bytes
from quantsat.app.http.routing import Limit, Offset, TheOwner, TheService, problems
from quantsat.app.http.threads import each_with_blobs, with_blobs
from quantsat.app.references import DIGEST_PATTERN, Digest
from quantsat.app.service import Service
from quantsat.ir.errors import InputError
from quantsat.solver.records import Record

_ALL, _ONE = "/v1/blobs", "/v1/blobs/{sha256}"
_MEDIA_TYPE = "application/octet-stream"
_CONTENT = {"content": {_MEDIA_TYPE: {"schema": {"type": "string", "format": "binary"}}}}
_UPLOAD: dict[str, Any] = {
    "status_code": 201,
    "responses": problems(408, 413),
    "openapi_extra": {"requestBody": {"required": True, **_CONTENT}},
}

Sha256 = Annotated[str, InPath(pattern=DIGEST_PATTERN, description="In lower-case hexadecimal.")]

router = APIRouter(tags=["blobs"], responses=problems(404, 422, 503, 507))


class BlobInfo(Record):
    digest: Digest
    size: int


class StoredBlob(BlobInfo):
    used: datetime
    """When it was last uploaded, asked for with HEAD, or named in a new job."""


class BlobList(Record):
    blobs: list[StoredBlob]
    """The largest first."""


async def _blob_in_path(sha256: Sha256, owner: TheOwner) -> Blob:
    return Blob(owner, sha256)


TheBlob = Annotated[Blob, Depends(_blob_in_path)]


@router.put(_ONE, summary="Upload a blob", **_UPLOAD)
async def put_blob(blob: TheBlob, request: Request, service: TheService) -> BlobInfo:
    return await _upload(request, service, blob.owner, blob.digest)


@router.post(_ALL, summary="Upload a blob, and learn its digest", **_UPLOAD)
async def create_blob(owner: TheOwner, request: Request, service: TheService) -> BlobInfo:
    return await _upload(request, service, owner, "")


@router.get(_ALL, summary="List your blobs")
def list_blobs(
    owner: TheOwner, service: TheService, limit: Limit = 20, offset: Offset = 0
) -> BlobList:
    return BlobList(
        blobs=[
            StoredBlob(digest=digest, size=size, used=datetime.fromtimestamp(used_at, UTC))
            for digest, size, used_at in service.storage.holdings(owner, limit, offset)
        ]
    )


@router.head(_ONE, summary="Ask for a blob's size, and keep the blob", response_class=Response)
async def head_blob(blob: TheBlob, service: TheService) -> Response:
    size = await with_blobs(partial(service.storage.keep, blob))
    return Response(headers=_headers(blob, size), media_type=_MEDIA_TYPE)


@router.get(_ONE, summary="Download a blob", response_class=Response, responses={200: _CONTENT})
async def get_blob(blob: TheBlob, service: TheService) -> Response:
    headers = _headers(blob, await with_blobs(partial(service.storage.blobs.size, blob)))
    chunks = service.storage.blobs.chunks(blob)
    first = await with_blobs(chunks.__next__)  # while a failure can still have a status of its own
    content = each_with_blobs(chain([first], chunks))
    return StreamingResponse(content, headers=headers, media_type=_MEDIA_TYPE)


@router.delete(_ONE, summary="Delete a blob", status_code=204, responses=problems(409))
async def delete_blob(blob: TheBlob, service: TheService) -> None:
    if job := await run_in_threadpool(service.jobs.needing, blob):
        raise ServiceError(f"the unfinished job {job} needs this blob", 409)
    if not await with_blobs(partial(service.storage.remove, blob)):
        raise _absent(blob)


async def _upload(request: Request, service: Service, owner: str, promised: str) -> BlobInfo:
    """`promised` is the digest that the body must have, or empty."""
    storage, settings = service.storage, service.settings
    size = declared_bytes(request, settings.max_blob)
    await run_in_threadpool(storage.require_room, owner, size, promised)
    with TemporaryDirectory(dir=storage.scratch) as folder:
        draft = Path(folder, "upload")
        info = await _receive(request, draft, min(settings.max_blob, settings.blob_quota))
        if promised and info.digest != promised:
            raise InputError(f"the body's SHA-256 digest is {info.digest}, not {promised}")
        await with_blobs(partial(storage.store, Blob(owner, info.digest), draft, within_quota=True))
    return info


async def _receive(request: Request, file: Path, limit_bytes: int) -> BlobInfo:
    seen = hashlib.sha256()
    with file.open("wb") as stream:

        def write(batch: bytes) -> None:
            seen.update(batch)
            stream.write(batch)

        async for batch in batches_of(request, limit_bytes):
            await run_in_threadpool(write, batch)
        return BlobInfo(digest=seen.hexdigest(), size=stream.tell())


def _absent(blob: Blob) -> ServiceError:
    return ServiceError(f"there is no blob {blob.digest}", 404)


def _headers(blob: Blob, size: int | None) -> dict[str, str]:
    if size is None:
        raise _absent(blob)
    return {"Content-Length": str(size), "X-Content-Type-Options": "nosniff"}
