"""Fitting the teacher's head and the network, in runs that resume after a kill."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nonlex.arrays import Floats
from nonlex.files import atomic
from recipes.channels import colouring
from recipes.network import AFTER, BINS, WIDTH, Network, TeacherHead
from recipes.scenes import Scenes
from recipes.sounds import COLUMN, ROW, Sound
from recipes.teacher import DIMENSIONS

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
# Where the processor has bfloat16, it more than halves the time. Elsewhere it is emulated.
_BFLOAT16 = DEVICE.type == "cuda" or torch.cpu._is_avx512_bf16_supported()
SCENE_ROWS = 250
_BATCH = 14
_LATE = 0.425
_EMPHASIS = {"filler": 3, "confirmation": 3, "laughter": 2}
_TEACHER_EMPHASIS = 2
# The share of a known target that the teacher's head decides. It fills an unknown one wholly.
_HEAD_SHARE = 0.2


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

    def label_loss(self, frames: Tensor, targets: Tensor, late: bool = False) -> Tensor:
        emphasis = targets.new_tensor([_EMPHASIS.get(name, 1) for name in COLUMN])
        weight = targets.isfinite() * emphasis
        logits = self.labels(frames)
        if late:
            # `cut` asks whether anybody speaks wherever there seems to be a filler.
            weight = weight.float()
            weight[..., COLUMN["speech"]] *= (
                1 + 4 * logits[..., COLUMN["filler"]].detach().sigmoid()
            )
        return F.binary_cross_entropy_with_logits(logits, targets.nan_to_num(), weight) * len(
            COLUMN
        )

    def teacher_loss(self, frames: Tensor, teacher: Tensor) -> Tensor:
        known = teacher[..., :1].isfinite()
        return ((self.teacher(frames) - teacher.nan_to_num()) * known).square().mean()


class Muon(torch.optim.Optimizer):
    """Momentum with orthogonalised updates. torch's own uses bfloat16 even where it is emulated."""

    def __init__(self, matrices: Sequence[Tensor], lr: float, decay: float) -> None:
        super().__init__(matrices, {"lr": lr, "decay": decay})

    @torch.no_grad()
    def step(self) -> None:
        (group,) = self.param_groups
        for weight in group["params"]:
            momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
            update = weight.grad.lerp(momentum.lerp_(weight.grad, 0.07), 0.93).flatten(1)
            update = (update / (update.norm() + 1e-9)).to(torch.bfloat16 if _BFLOAT16 else None)
            for _ in range(5):
                gram = update @ update.T
                update = 3.4445 * update + (2.0315 * gram @ gram - 4.775 * gram) @ update
            weight.mul_(1 - group["lr"] * group["decay"])
            weight.sub_(update.view(weight.shape), alpha=group["lr"])


def _fit(
    learner: Learner, losses: Callable[[int], list[Tensor]], steps: int, checkpoint: Path
) -> Learner:
    """Each step's scenes depend on its number alone, so a resumed run goes on as it would have."""
    learner.to(DEVICE)
    matrices = [weight for weight in learner.body.parameters() if weight.ndim > 1]
    others = [w for w in learner.parameters() if not any(w is matrix for matrix in matrices)]
    rates = {Muon(matrices, 0, decay=0.03): 0.012, torch.optim.AdamW(others, 0, (0.9, 0.98)): 0.003}
    parts, done = [learner, *rates], 0
    if checkpoint.exists():
        done, *states = torch.load(checkpoint, DEVICE)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)
    recent, began = [], time.monotonic()
    for step in range(done + 1, steps + 1):
        learner.zero_grad()
        terms = losses(step)
        sum(terms).backward()
        nn.utils.clip_grad_norm_(learner.parameters(), 2.0)
        for optimiser, rate in rates.items():
            optimiser.param_groups[0]["lr"] = rate * min(step / 50, 1, 1.6 * (1.01 - step / steps))
            optimiser.step()
        recent.append([term.item() for term in terms])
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

    def losses(step: int) -> list[Tensor]:
        rng = np.random.default_rng(step)
        batch = [scenes.clean(rng) for _ in range(_BATCH)]
        teacher, targets = (
            _stacked([s.teacher for s in batch]),
            _stacked([s.targets for s in batch]),
        )
        return [learner.label_loss(learner(teacher.nan_to_num()), targets[:, :-AFTER])]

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


def power(samples: Tensor) -> Tensor:
    """The `power` track of (batch, samples)."""
    hop, size = ROW // 2, 2 * (BINS - 1)
    windows = F.pad(samples, (size - hop, 0)).unfold(1, size, hop)
    spectra = torch.view_as_real(torch.fft.rfft(windows * torch.hann_window(size).to(samples)))
    return (spectra[..., 0].square() + spectra[..., 1].square()).reshape(len(samples), -1, 2 * BINS)


def fit_network(scenes: Scenes, steps: int, checkpoint: Path) -> Learner:
    """The network hears a degraded scene, and learns what the teacher made of the clean sounds."""
    torch.manual_seed(0)
    learner = Learner(Network(), WIDTH)

    def losses(step: int) -> list[Tensor]:
        rng, scenes.late = np.random.default_rng(step), step > _LATE * steps
        batch = [scenes.recorded(rng) for _ in range(_BATCH)]
        responses = _stacked([np.tile(colouring(BINS, rng), (1, 2)) for _ in batch])
        frames = learner(power(_stacked([s.samples for s in batch])) * responses)
        return [
            learner.label_loss(frames, _stacked([s.targets[:-AFTER] for s in batch]), scenes.late),
            learner.teacher_loss(frames, _stacked([s.teacher[:-AFTER] for s in batch]))
            * _TEACHER_EMPHASIS,
        ]

    return _fit(learner, losses, steps, checkpoint)
