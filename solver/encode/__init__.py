"""From chosen formats to scales, zero points and stored integers."""
