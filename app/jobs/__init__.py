"""Durable jobs: what they are, where they wait, who runs them and when they are forgotten."""
