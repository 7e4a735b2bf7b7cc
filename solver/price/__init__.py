"""What each kernel, stored format and conversion costs in bytes, time and noise."""
