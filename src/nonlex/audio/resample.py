from nonlex.audio.convert import Mixer, Resampler, check_rate, to_mono

__all__ = ["Mixer", "Resampler", "check_rate", "to_mono"]
