"""Decoding, resampling, the microphone and voice activity."""

RATE_HZ = 16_000
MAX_DURATION_S = 48 * 3600
