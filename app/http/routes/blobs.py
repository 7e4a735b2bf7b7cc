"""Uploads and downloads."""

import hashlib
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from fastapi import APIRouter, Request, Response
from fastapi import Path as InPath
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from quantsat.app.errors import ServiceError
from quantsat.app.http.bodies import chunks_of
from quantsat.app.http.routing import TheService, problems
from quantsat.app.references import DIGEST_PATTERN, Digest
from quantsat.ir.errors import InputError
from quantsat.solver.records import Record

_PATH = "/v1/blobs/{sha256}"
_MEDIA_TYPE = "application/octet-stream"
_CONTENT = {"content": {_MEDIA_TYPE: {"schema": {"type": "string", "format": "binary"}}}}
_WRITE_BYTES = 2**22

Sha256 = Annotated[str, InPath(pattern=DIGEST_PATTERN, description="In lower-case hexadecimal.")]

router = APIRouter(tags=["blobs"], responses=problems(404, 422, 503, 507))


class BlobInfo(Record):
    digest: Digest
    size: int


@router.put(
    _PATH,
    status_code=201,
    summary="Upload a blob",
    responses=problems(408, 413),
    openapi_extra={"requestBody": {"required": True, **_CONTENT}},
)
async def put_blob(sha256: Sha256, request: Request, service: TheService) -> BlobInfo:
    with TemporaryDirectory(dir=service.storage.scratch) as folder:
        draft = Path(folder, "upload")
        blob = await _receive(request, draft, service.settings.max_blob)
        if blob.digest != sha256:
            raise InputError(f"the body's SHA-256 digest is {blob.digest}, not {sha256}")
        await run_in_threadpool(service.storage.store, sha256, draft)
    return blob


@router.head(_PATH, summary="Ask for a blob's size, and keep the blob", response_class=Response)
def head_blob(sha256: Sha256, service: TheService) -> Response:
    return Response(headers=_headers(sha256, service.storage.keep(sha256)), media_type=_MEDIA_TYPE)


@router.get(_PATH, summary="Download a blob", response_class=Response, responses={200: _CONTENT})
def get_blob(sha256: Sha256, service: TheService) -> Response:
    headers = _headers(sha256, service.storage.blobs.size(sha256))
    chunks = service.storage.blobs.chunks(sha256)
    first = next(chunks)  # while a failure can still have a status of its own
    return StreamingResponse(chain([first], chunks), headers=headers, media_type=_MEDIA_TYPE)


async def _receive(request: Request, file: Path, limit_bytes: int) -> BlobInfo:
    seen, pending = hashlib.sha256(), bytearray()
    with file.open("wb") as stream:

        def write() -> None:
            seen.update(pending)
            stream.write(pending)
            pending.clear()

        async for chunk in chunks_of(request, limit_bytes):
            pending.extend(chunk)
            if len(pending) >= _WRITE_BYTES:
                await run_in_threadpool(write)
        await run_in_threadpool(write)
        return BlobInfo(digest=seen.hexdigest(), size=stream.tell())


def _headers(digest: str, size: int | None) -> dict[str, str]:
    if size is None:
        raise ServiceError(f"there is no blob {digest}", 404)
    return {"Content-Length": str(size), "X-Content-Type-Options": "nosniff"}
