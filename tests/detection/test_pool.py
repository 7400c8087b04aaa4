"""Live calls under asyncio: the pool, the example server and the Pipecat processor."""

import asyncio
import io
import json
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr

from nonlex.detection import pool as pool_module
from nonlex.detection.pool import StreamPool
from nonlex.errors import NonlexError

SERVER = Path(__file__).parents[2] / "examples" / "server.py"


@pytest.fixture(scope="module")
def detector(fitted):
    return fitted("network").select(["filler", "laughter"])


def encoded(samples, rate_hz=8000, subtype="ULAW"):
    resampled = soxr.resample(samples, 16_000, rate_hz)
    soundfile.write(raw := io.BytesIO(), resampled, rate_hz, subtype, "LITTLE", "RAW")
    return raw.getvalue()


@pytest.fixture(scope="module")
def calls(speech):
    return [encoded(speech[at : at + 80_000]) for at in range(0, 240_000, 60_000)]


def packets(data, size=160):
    return [data[at : at + size] for at in range(0, len(data), size)]


def timed(reports):
    return sorted(
        (r.start, getattr(r, "end", 0), r.label, type(r).__name__.lower()) for r in reports
    )


def alone(detector, data, rate_hz=8000, sample_format="mulaw"):
    stream = detector.stream(rate_hz, sample_format=sample_format, onsets=True)
    return timed(stream.push(data) + stream.close())


def run(coroutine):
    return asyncio.run(asyncio.wait_for(coroutine, 120))


async def through(pool, pieces):
    call = await pool.open(8000, sample_format="mulaw", onsets=True)
    for piece in pieces:
        await call.push(piece)
    await call.close()
    return timed([report async for report in call])


def test_calls_share_batches_beside_one_that_stalls_and_one_that_sends_rubbish(
    detector, calls, monkeypatch
):
    sizes, compute = [], pool_module.compute

    def watched(streams, pieces):
        sizes.append((len(streams), max(map(len, pieces))))
        return compute(streams, pieces)

    async def main():
        pool = StreamPool(detector)
        stalled, broken = await pool.open(), await pool.open(sample_format="f32le")
        await stalled.push(np.ones(100))
        with pytest.raises(NonlexError, match="NaN"):
            await broken.push(np.float32([np.nan] * 999).tobytes())
        # The last call arrives in one piece.
        sent = [*map(packets, calls[:-1]), calls[-1:]]
        return await asyncio.gather(*(through(pool, pieces) for pieces in sent))

    monkeypatch.setattr(pool_module, "compute", watched)
    found = run(main())
    assert any(found)
    assert found == [alone(detector, data) for data in calls]
    most_streams, most_samples = np.max(sizes, axis=0)
    assert most_streams > 1
    assert most_samples < 16_000


def test_the_loop_runs_on_while_the_pool_computes(detector, calls, monkeypatch):
    """The computation waits for the loop, so it would never end if it blocked it."""
    began, released, compute = threading.Event(), threading.Event(), pool_module.compute

    def held(*args):
        began.set()
        assert released.wait(30)
        return compute(*args)

    async def main():
        task = asyncio.create_task(through(StreamPool(detector), packets(calls[0])))
        while not began.is_set():
            await asyncio.sleep(0.001)
        released.set()
        return await task

    monkeypatch.setattr(pool_module, "compute", held)
    assert run(main()) == alone(detector, calls[0])


def test_skipping_and_closing_are_those_of_a_plain_stream(detector, speech):
    async def main():
        call = await StreamPool(detector).open()
        await call.push(speech[:100_000])
        await call.skip(60)
        await call.push(speech[100_000:])
        await call.close()
        await call.close()
        with pytest.raises(NonlexError, match="closed"):
            await call.push(b"00")
        return [report async for report in call] + [report async for report in call]

    stream = detector.stream()
    expected = stream.push(speech[:100_000]) + stream.skip(60) + stream.push(speech[100_000:])
    assert timed(run(main())) == timed(expected + stream.close())
    assert expected[-1].start > 60


def test_a_damaged_model_fails_its_calls_instead_of_hanging_them(detector, fitted, calls):
    async def main():
        pool = StreamPool(replace(detector, heads=fitted("mfcc13").heads))
        call = await pool.open(8000, sample_format="mulaw")
        await call.push(calls[0][:1000])
        for step in (call.__anext__, call.close):
            with pytest.raises(NonlexError, match="damaged"):
                await step()

    run(main())


def test_the_example_server_answers_recorded_calls(detector, calls, tmp_path, need_module):
    connect = need_module("websockets.asyncio.client").connect

    async def talk(address, messages):
        async with connect(address, proxy=None) as socket:
            for message in messages:
                await socket.send(message)
            replies = [json.loads(await socket.recv())] if "bad" in messages else None
            return replies or [json.loads(reply) async for reply in socket]

    async def main(address):
        async with connect(address, proxy=None) as stalled, connect(address, proxy=None) as gone:
            await stalled.send(calls[0][:333])
            await gone.send(calls[0])
            gone.transport.abort()
            good = (talk(f"{address}/?rate=8000", [*packets(data), "end"]) for data in calls)
            return await asyncio.gather(talk(address, [calls[0][:9], "bad"]), *good)

    detector.save(tmp_path / "m")
    command = [sys.executable, SERVER, "0", tmp_path / "m"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as server:
        try:
            address = server.stdout.readline().split()[-1]
            assert address.startswith("ws://127.0.0.1:")
            refused, *answers = run(main(address))
        finally:
            server.kill()
        assert server.stderr.read() == ""
    assert [reply["type"] for reply in refused] == ["error"]
    for data, replies in zip(calls, answers, strict=True):
        found = [(r["start"], r["end"] or 0, r["label"], r["type"]) for r in replies]
        assert sorted(found) == alone(detector, data)


def test_a_pipecat_pipeline_gets_each_users_sounds_and_all_its_audio(detector, speech, need_module):
    frames = need_module("pipecat.frames.frames")
    run_pipeline = need_module("pipecat.tests.utils").run_test
    from nonlex import pipecat

    audio = {"ann": encoded(speech[:160_000], 16_000, "PCM_16")}
    audio["bob"] = encoded(speech[160_000:320_000], 16_000, "PCM_16")
    sent = [
        frames.UserAudioRawFrame(packet, 16_000, 1, user_id=user)
        for pair in zip(*(packets(data, 640) for data in audio.values()), strict=True)
        for user, packet in zip(audio, pair, strict=True)
    ]
    sent.insert(300, frames.InterruptionFrame())

    async def main():
        processor = pipecat.NonlexProcessor(StreamPool(detector))
        return await run_pipeline(processor, frames_to_send=sent, start_timeout=60)

    down, up = run(main())
    assert not [frame for frame in up if isinstance(frame, frames.ErrorFrame)]
    assert [frame for frame in down if not isinstance(frame, pipecat.SoundFrame)] == sent
    kinds = {
        pipecat.SoundStartedFrame: "onset",
        pipecat.SoundEndedFrame: "event",
        pipecat.SoundWithdrawnFrame: "withdrawal",
    }
    for user, data in audio.items():
        own = [f for f in down if type(f) in kinds and f.user_id == user]
        found = sorted((f.start, f.end or 0, f.label, kinds[type(f)]) for f in own)
        assert found == alone(detector, data, 16_000, "s16le") != []
