"""From the user's sample files to feeds."""
