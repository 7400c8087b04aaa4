import numpy as np
import pytest

from nonlex.features.encoder_network import AFTER, BEFORE, embed
from nonlex.training.network import Lesson, Schedule, fit_network, gradients


def logits(weights, frames):
    return embed(weights[:-2], frames) @ weights[-2] + weights[-1]


def echo_lesson(rng, rows=400):
    """The label holds where the first dimension was high seven rows earlier."""
    frames = rng.normal(5, 3, (rows, 6)).astype(np.float32)
    return Lesson(frames, (np.roll(frames[:, :1], 7) > 7).astype(np.int8))


@pytest.fixture(scope="module")
def learnt():
    rng = np.random.default_rng(0)
    schedule = Schedule(200, width=16, rate=0.02, decay=0, dropout=0, brief_rows=1)
    return fit_network([echo_lesson(rng) for _ in range(8)], schedule, 0)


def test_gradients_match_finite_differences_of_the_detectors_own_forward_pass(learnt):
    rng = np.random.default_rng(1)
    weights = [array + rng.normal(0, 0.05, array.shape) for array in learnt]
    frames = rng.normal(5, 3, (BEFORE + 9 + AFTER, 1, 6))
    truth, emphasis = rng.integers(2, size=(9, 1, 1)), rng.uniform(size=(9, 1, 1))

    def loss(weights):
        z = logits(weights, frames[:, 0])[BEFORE:-AFTER]
        return (emphasis[:, 0] * (np.logaddexp(0, z) - truth[:, 0] * z)).mean()

    for index, gradient in enumerate(gradients(weights, frames, truth, emphasis, np.ones(1))):
        nudge = rng.normal(0, 1e-8, gradient.shape)
        moved = [array + nudge if i == index else array for i, array in enumerate(weights)]
        assert loss(moved) - loss(weights) == pytest.approx((gradient * nudge).sum(), rel=1e-3)


def test_it_learns_from_context(learnt):
    unseen = echo_lesson(np.random.default_rng(9))
    assert ((logits(learnt, unseen.frames) > 0) == unseen.truth)[7:].mean() > 0.95


def test_a_start_survives_the_scaling_of_other_data(learnt):
    lesson = echo_lesson(np.random.default_rng(2))
    other = Lesson(lesson.frames * 4 - 9, lesson.truth)
    kept = fit_network([other], Schedule(2, rate=0), 0, learnt)
    np.testing.assert_allclose(
        logits(kept, lesson.frames), logits(learnt, lesson.frames), atol=1e-2
    )


def test_unscored_rows_teach_nothing():
    lesson = echo_lesson(np.random.default_rng(3))
    truth = np.hstack([lesson.truth, np.full_like(lesson.truth, -1)])
    weights = fit_network([Lesson(lesson.frames, truth)], Schedule(10, width=8), 0)
    assert weights[-2][:, 0].any()
    assert not weights[-2][:, 1].any()


def test_a_wobbling_dimension_is_avoided():
    lesson = echo_lesson(np.random.default_rng(4))
    lesson.frames[:, 1] = lesson.frames[:, 0]
    wobble = np.diag([0, 3000, 0, 0, 0, 0]).astype(np.float32)
    first = fit_network([lesson], Schedule(80, width=8, rate=0.03), 0, wobble=wobble)[0]
    assert np.linalg.norm(first[1]) < np.linalg.norm(first[0]) / 4
