# One machine: QUANTSAT_TOKENS=... docker compose -f docker/compose.yaml up
name: quantsat

services:
  server:
    build: {context: .., dockerfile: docker/Dockerfile}
    environment:
      QUANTSAT_TOKENS: ${QUANTSAT_TOKENS:?set it to the tokens that clients will send}
    ports: ["8000:8000"]
    volumes: ["data:/data"]
    restart: unless-stopped
    stop_grace_period: 30s

volumes:
  data:
