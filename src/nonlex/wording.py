"""Times, counts and file names as people read them."""

import os


def clock(time_s: float, decimals: int = 2, *, aligned: bool = False) -> str:
    """Such as 0:07.25 or 1:02:07.25. Times that are `aligned` always have their hours."""
    minutes, seconds = divmod(round(time_s, decimals), 60)
    hours, minutes = divmod(int(minutes), 60)
    start = f"{hours}:{minutes:02}" if hours or aligned else str(minutes)
    return f"{start}:{seconds:0{decimals + 3 if decimals else 2}.{decimals}f}"


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"


def readable(name: str | os.PathLike[str]) -> str:
    """A file name as valid text. Bytes that are not UTF-8 become %E9 and so on, and stay apart."""
    text = os.fspath(name)
    if text.isascii():
        return text
    return "".join(f"%{ord(c) & 255:02X}" if "\udc80" <= c <= "\udcff" else c for c in text)
