import json
import subprocess

import numpy as np
import pytest

import nonlex

_BITS = 12


class Ffmpeg:
    """The ffmpeg program, which makes the inputs and reads the outputs independently of PyAV."""

    def __call__(self, options, *paths, data=b""):
        """Each {} in `options` stands for one of `paths`. Any complaint fails the test."""
        names = iter(paths)
        words = [str(next(names)) if word == "{}" else word for word in options.split()]
        done = subprocess.run(["ffmpeg", "-v", "error", *words], input=data, capture_output=True)
        assert not done.returncode and not done.stderr, done.stderr.decode()
        return done.stdout

    def probe(self, path, *entries):
        options = ["-of", "json", "-show_streams", "-show_format", "-show_chapters", *entries]
        return json.loads(subprocess.check_output(["ffprobe", "-v", "error", *options, path]))

    def sound(self, path, track=0, rate_hz=16_000):
        options = f"-i {{}} -map 0:a:{track} -ac 1 -ar {rate_hz} -f f32le -"
        return np.frombuffer(self(options, path), "<f4")

    def film(self, path, options, rate=25, frames=200, sound="aac"):
        """Frames that show their number in binary, and a click in the middle of each second."""
        bits = np.arange(frames)[:, None] >> np.arange(_BITS) & 1
        grey = np.kron(40 + 160 * bits.reshape(-1, 3, 4), np.ones((16, 16))).astype(np.uint8)
        clicks = r"aevalsrc=0.8*sin(2*PI*1000*t)*lt(mod(t+0.5\,1)\,0.01):s=48000"
        self(
            f"-f rawvideo -pix_fmt gray -s 64x48 -r {rate} -i - -f lavfi -t {frames / 25} "
            f"-i {clicks} -pix_fmt yuv420p -c:a {sound} {options} {{}}",
            path,
            data=grey.tobytes(),
        )
        return path

    def numbers(self, path):
        """The number that each frame shows."""
        options = "-noautorotate -i {} -map 0:V -vsync passthrough -pix_fmt gray -f rawvideo -"
        grey = np.frombuffer(self(options, path), np.uint8).reshape(-1, 3, 16, 4, 16)
        levels = grey.mean(axis=(2, 4)).reshape(-1, _BITS)
        assert np.abs(np.abs(levels - 120) - 80).max() < 25, "a frame is garbled"
        return list((levels > 120) @ 2 ** np.arange(_BITS))

    def times_s(self, path):
        packets = self.probe(path, "-select_streams", "V", "-show_packets")["packets"]
        return np.sort([float(p["pts_time"]) for p in packets if "D" not in p["flags"]])


@pytest.fixture(scope="session")
def ffmpeg(need_program):
    need_program("ffmpeg")
    return Ffmpeg()


@pytest.fixture(scope="session")
def cut_spans():
    """Cuts exactly these spans, so that no model has a say."""

    def cut(source, output, spans, **options):
        events = [nonlex.Event(start, end, "filler") for start, end in spans]
        return nonlex.cut(source, output, events=events, exact=True, **options)

    return cut
