from nonlex.audio.feed import read_pcm

__all__ = ["read_pcm"]
