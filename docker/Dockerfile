# From the repository's root: docker build -f docker/Dockerfile -t quantsat .
FROM debian:bookworm-slim AS build
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates python3-venv
COPY pyproject.toml constraints.txt README.md /source/
COPY src/quantsat/*.py src/quantsat/py.typed /source/src/quantsat/
COPY ir /source/ir
COPY solver /source/solver
COPY app /source/app
# EXTRAS=[mlir] adds the reader of MLIR's custom assembly.
ARG EXTRAS=""
RUN python3 -m venv /opt/quantsat \
    && /opt/quantsat/bin/pip install --no-cache-dir -c /source/constraints.txt "/source$EXTRAS"

FROM debian:bookworm-slim
# As process 1, tini passes signals on and reaps orphaned children.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates python3 tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --home-dir /data --create-home quantsat
COPY --from=build /opt/quantsat /opt/quantsat
# A server that listens beyond loopback starts only if QUANTSAT_TOKENS is set.
ENV PATH=/opt/quantsat/bin:$PATH QUANTSAT_HOME=/data QUANTSAT_HOST=0.0.0.0 QUANTSAT_PORT=8000
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import http.client as h, os; c = h.HTTPConnection('127.0.0.1', os.environ['QUANTSAT_PORT']); c.request('GET', '/healthz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["tini", "--", "quantsat"]
CMD ["serve"]
