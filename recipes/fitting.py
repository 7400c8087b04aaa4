"""Fitting the teacher's head and the network, in runs that resume after a kill."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import torch
from scipy.ndimage import uniform_filter1d
from torch import Tensor, nn
from torch.nn import functional as F

from nonlex.arrays import Floats
from nonlex.features.network import Power
from nonlex.files import atomic
from nonlex.threads import cores
from recipes.channels import Rng, colouring
from recipes.network import AFTER, BINS, WIDTH, Network, TeacherHead
from recipes.scenes import Scenes
from recipes.sounds import COLUMN, EVENTS, ROW, Sound, spans
from recipes.teacher import DIMENSIONS

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
# Where the processor has bfloat16, it more than halves the time. Elsewhere it is emulated.
_BFLOAT16 = DEVICE.type == "cuda" or torch.cpu._is_avx512_bf16_supported()
SCENE_ROWS = 250
# A batch is drawn and differentiated in shards side by side, which keeps both of two cores busy.
_SHARDS, _SHARD_SCENES = 2, 9
_EMPHASIS = {"filler": 2.5, "confirmation": 2.5, "laughter": 2}
_TEACHER_EMPHASIS = 2
_PEAK_EMPHASIS, _PEAK_ROWS = 12, 30
# The share of a known target that the teacher's head decides. It fills an unknown one wholly.
_HEAD_SHARE = 0.2


def _start_thread() -> None:
    torch.set_num_threads(max(1, cores() // _SHARDS))
    torch.set_flush_denormal(True)


_THREADS = ThreadPoolExecutor(_SHARDS, initializer=_start_thread)


def _label_loss(logits: Tensor, targets: Tensor) -> Tensor:
    weight = targets.isfinite() * targets.new_tensor([_EMPHASIS.get(n, 1.0) for n in COLUMN])
    # `cut` asks whether anybody speaks wherever there seems to be a filler.
    weight[..., COLUMN["speech"]] *= 1 + 4 * logits[..., COLUMN["filler"]].detach().sigmoid()
    each = F.binary_cross_entropy_with_logits(logits, targets.nan_to_num(), weight)
    return each * len(COLUMN)


def _peak_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Each event should peak somewhere, and nothing else should. Both are (batch, rows, labels).

    An event is reported by its peak. So the network may stay in doubt while "aaand" still sounds
    like "um", and a short event counts as much as a long one.
    """
    logits, targets = F.avg_pool1d(logits.mT, 2, 1), targets.mT[..., 1:]
    inside = targets > 0.6
    numbers = (F.pad(inside.int(), (1, 0)).diff() > 0).cumsum(2) * inside
    never = logits.new_full(logits.shape, 30)
    events = never.scatter_reduce(2, numbers, logits, "amax", include_self=False)[..., 1:]
    near = F.max_pool1d((~(targets < 0.2)).float(), 7, 1, 3) > 0
    others = F.max_pool1d(logits.masked_fill(near, -30), _PEAK_ROWS, ceil_mode=True)
    total = F.softplus(-events).sum() + F.softplus(others).sum()
    return total / (logits.shape[0] * logits.shape[2])


class Learner(nn.Module):
    """A body with its two linear outputs: the labels' logits, and the teacher's frames."""

    def __init__(self, body: Network | TeacherHead, width: int) -> None:
        super().__init__()
        self.body = body
        self.labels, self.teacher = nn.Linear(width, len(COLUMN)), nn.Linear(width, DIMENSIONS)
        nn.init.constant_(self.labels.bias, -3)

    def forward(self, rows: Tensor) -> Tensor:
        """Frames in step with the input, which must end in `AFTER` further rows."""
        with torch.autocast(DEVICE.type, torch.bfloat16, _BFLOAT16 and self.training):
            return self.body.frames(rows)[:, AFTER:].float()

    def teacher_loss(self, frames: Tensor, teacher: Tensor) -> Tensor:
        known = teacher[..., :1].isfinite()
        return ((self.teacher(frames) - teacher.nan_to_num()) * known).square().mean()


class Muon(torch.optim.Optimizer):
    """Momentum with orthogonalised updates. torch's own uses bfloat16 even where it is emulated."""

    def __init__(self, matrices: Sequence[Tensor], lr: float, decay: float) -> None:
        super().__init__(matrices, {"lr": lr, "decay": decay})

    @torch.no_grad()
    def _move(self, weight: Tensor) -> None:
        (group,) = self.param_groups
        momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
        update = weight.grad.lerp(momentum.lerp_(weight.grad, 0.07), 0.93).flatten(1)
        update = (update / (update.norm() + 1e-9)).to(torch.bfloat16 if _BFLOAT16 else None)
        tall = len(update) > update.shape[1]
        update = update.T if tall else update
        for _ in range(5):
            gram = update @ update.T
            update = 3.4445 * update + (2.0315 * gram @ gram - 4.775 * gram) @ update
        weight.mul_(1 - group["lr"] * group["decay"])
        weight.sub_((update.T if tall else update).view(weight.shape), alpha=group["lr"])

    def step(self) -> None:
        list(_THREADS.map(self._move, self.param_groups[0]["params"]))


def _fit(
    learner: Learner, losses: Callable[[Rng], list[Tensor]], steps: int, checkpoint: Path
) -> Learner:
    """Each step's scenes depend on its number alone, so a resumed run goes on as it would have."""
    learner.to(DEVICE)
    weights = list(learner.parameters())
    matrices = [weight for weight in learner.body.parameters() if weight.ndim > 1]
    others = [w for w in weights if not any(w is matrix for matrix in matrices)]
    rates = {Muon(matrices, 0, decay=0.03): 0.01, torch.optim.AdamW(others, 0, (0.9, 0.98)): 0.003}
    parts, done = [learner, *rates], 0
    if checkpoint.exists():
        done, *states = torch.load(checkpoint, DEVICE)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)

    def shard(step: int, number: int) -> Sequence[Tensor]:
        """The losses, and then each weight's gradient."""
        terms = torch.stack(losses(np.random.default_rng([step, number])))
        return terms.detach(), *torch.autograd.grad(terms.sum(), weights, materialize_grads=True)

    recent, began = [], time.monotonic()
    for step in range(done + 1, steps + 1):
        shards = _THREADS.map(partial(shard, step), range(_SHARDS))
        terms, *gradients = (sum(each) / _SHARDS for each in zip(*shards, strict=True))
        for weight, gradient in zip(weights, gradients, strict=True):
            weight.grad = gradient
        nn.utils.clip_grad_norm_(weights, 2.0)
        for optimiser, rate in rates.items():
            optimiser.param_groups[0]["lr"] = rate * min(step / 50, 1, 1.6 * (1.01 - step / steps))
            optimiser.step()
        recent.append(terms.tolist())
        if step % 100 == 0 or step == steps:
            with atomic(checkpoint) as scratch:
                torch.save([step, *(part.state_dict() for part in parts)], scratch)
            means, spent_s = np.mean(recent, axis=0).round(3), time.monotonic() - began
            print(f"Step {step} of {steps}: losses {means}, {spent_s:.0f} s", flush=True)
            recent = []
    return learner.eval()


def _stacked(arrays: Sequence[Floats]) -> Tensor:
    return torch.from_numpy(np.stack(arrays)).float().to(DEVICE)


def fit_teacher_head(scenes: Scenes, steps: int, checkpoint: Path) -> Learner:
    torch.manual_seed(0)
    learner = Learner(TeacherHead(DIMENSIONS), 96)

    def losses(rng: Rng) -> list[Tensor]:
        batch = [scenes.clean(rng) for _ in range(_SHARD_SCENES)]
        teacher, targets = (
            _stacked([s.teacher for s in batch]),
            _stacked([s.targets for s in batch]),
        )
        return [_label_loss(learner.labels(learner(teacher.nan_to_num())), targets[:, :-AFTER])]

    return _fit(learner, losses, steps, checkpoint)


@torch.no_grad()
def head_logits(head: Learner, teacher: Floats) -> Floats:
    rows = F.pad(_stacked([teacher]), (0, 0, 0, AFTER))
    return head.labels(head(rows))[0].cpu().numpy()


def soften(sounds: Sequence[Sound], head: Learner) -> None:
    """Move each sound's targets towards the scores of the teacher's head."""
    for sound in sounds:
        scores = 1 / (1 + np.exp(-head_logits(head, sound.teacher).clip(-30, 30)))
        blended = sound.targets + _HEAD_SHARE * (scores - sound.targets)
        sound.targets[:] = np.where(np.isnan(blended), scores, blended)


def doubt(meetings: Sequence[Sound], head: Learner) -> None:
    """Make a filler's targets unknown where a head that never heard a meeting clearly disagrees.

    AMI's words were placed by forced alignment, which puts some fillers on a pause or a word.
    """
    for sound in meetings:
        logits = uniform_filter1d(head_logits(head, sound.teacher)[:, COLUMN["filler"]], 3)
        targets = sound.targets[:, COLUMN["filler"]]
        unheard = [rows for rows in spans(targets == 1) if logits[rows].max() < -2]
        unmarked = [
            rows
            for rows in spans(logits > 0)
            if logits[rows].max() > 2.5 and not (targets[rows] == 1).any()
        ]
        for rows in unheard + unmarked:
            sound.mark(rows, np.nan, "filler", "speech")


def power(samples: Sequence[Floats]) -> Tensor:
    return _stacked([Power().stage().push(own.reshape(-1, ROW), last=True) for own in samples])


def fit_network(scenes: Scenes, steps: int, checkpoint: Path) -> Learner:
    """The network hears a degraded scene, and learns what the teacher made of the clean sounds."""
    torch.manual_seed(0)
    learner = Learner(Network(), WIDTH)

    def losses(rng: Rng) -> list[Tensor]:
        batch = [scenes.recorded(rng) for _ in range(_SHARD_SCENES)]
        responses = _stacked([np.tile(colouring(BINS, rng), (1, 2)) for _ in batch])
        frames = learner(power([s.samples for s in batch]) * responses)
        logits, targets = learner.labels(frames), _stacked([s.targets[:-AFTER] for s in batch])
        return [
            _label_loss(logits, targets),
            _peak_loss(logits[..., EVENTS], targets[..., EVENTS]) * _PEAK_EMPHASIS,
            learner.teacher_loss(frames, _stacked([s.teacher[:-AFTER] for s in batch]))
            * _TEACHER_EMPHASIS,
        ]

    return _fit(learner, losses, steps, checkpoint)
