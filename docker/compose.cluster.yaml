# A server and workers that share only PostgreSQL and S3, so each can move to its own machine:
#   QUANTSAT_TOKENS=... POSTGRES_PASSWORD=... S3_SECRET=... \
#     docker compose -f docker/compose.cluster.yaml up --scale worker=4
name: quantsat-cluster

x-s3-keys: &s3-keys
  AWS_ACCESS_KEY_ID: quantsat
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?set it to a new secret}

x-backends: &backends
  <<: *s3-keys
  AWS_ENDPOINT: http://s3:8333
  AWS_ALLOW_HTTP: "true"
  QUANTSAT_BLOB_URL: s3://quantsat
  QUANTSAT_DATABASE_URL: postgresql://quantsat@postgres/quantsat
  PGPASSWORD: ${POSTGRES_PASSWORD:?set it to a new password}

x-quantsat: &quantsat
  build: {context: .., dockerfile: docker/Dockerfile}
  depends_on:
    postgres: {condition: service_healthy}
    s3: {condition: service_healthy}
  restart: unless-stopped
  stop_grace_period: 30s

services:
  server:
    <<: *quantsat
    environment:
      <<: *backends
      QUANTSAT_JOBS: "0"
      QUANTSAT_TOKENS: ${QUANTSAT_TOKENS:?set it to the tokens that clients will send}
    ports: ["8000:8000"]

  worker:
    <<: *quantsat
    command: [worker]
    environment: *backends
    healthcheck: {disable: true} # a worker has no HTTP
    deploy: {replicas: 2}

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: quantsat
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it to a new password}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=quantsat]
      interval: 5s
    restart: unless-stopped

  s3:
    image: chrislusf/seaweedfs:4.18
    command: [server, -s3, -dir=/data, -volume.max=0]
    environment: *s3-keys
    volumes: ["blobs:/data"]
    healthcheck:
      test: [CMD, wget, --quiet, --spider, "http://s3:8333/healthz"]
      interval: 5s
      start_period: 60s
    restart: unless-stopped

volumes:
  database:
  blobs:
