from nonlex.audio.convert import FORMATS, Layout

__all__ = ["FORMATS", "Layout"]
