"""StableHLO programs, compiled and run by IREE. `backend` is the way in."""
