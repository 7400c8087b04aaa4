"""Decoding, resampling, the microphone and voice activity."""

RATE_HZ = 16_000
