"""Decision-level fusion of several GMM pairs by LDA (Krikke and Truong, 4.3)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nonlex.arrays import Array, Floats
from nonlex.models.gmm import GmmPair, fit_pair
from nonlex.models.linear import Linear, fit_lda


def fuser_input(log_likelihoods: Sequence[Floats], kind: str) -> Floats:
    """From each set's (frames, 2): all the log-likelihoods ("lls"), or their ratios ("llr")."""
    both = np.hstack(log_likelihoods)
    return both if kind == "lls" else both[:, 0::2] - both[:, 1::2]


def pair_outputs(pairs: Sequence[GmmPair], frames: Floats) -> list[Floats]:
    """Each pair reads its own run of columns, in order."""
    cuts = np.cumsum([pair.target.means.shape[1] for pair in pairs[:-1]], dtype=int)
    columns = np.split(frames, cuts, axis=1)
    return [pair.log_likelihoods(own) for pair, own in zip(pairs, columns, strict=True)]


@dataclass(frozen=True, eq=False)
class FusedGmm:
    pairs: tuple[GmmPair, ...]
    input: str
    fuser: Linear

    def score(self, frames: Floats) -> Floats:
        return self.fuser.score(fuser_input(pair_outputs(self.pairs, frames), self.input))


def fit_fused(
    frames: Floats, truth: Array, seed: int, widths: Sequence[int] = (39, 8, 14, 8, 28)
) -> FusedGmm:
    """The `fusion` family's classifier. `widths` are those of the parts of the set `all_both`.

    The fuser is fitted on frames that the mixtures behind its inputs have not seen.
    """

    def pairs(rows: Array) -> tuple[GmmPair, ...]:
        parts = np.split(frames[rows], np.cumsum(widths[:-1]), axis=1)
        return tuple(fit_pair(part, truth[rows], seed) for part in parts)

    rank = np.where(truth == 1, np.cumsum(truth == 1), np.cumsum(truth == 0))
    early = rank <= np.where(truth == 1, rank[truth == 1][-1], rank[truth == 0][-1]) // 2
    ratios = fuser_input(pair_outputs(pairs(early), frames[~early]), "llr")
    return FusedGmm(pairs(np.ones(len(truth), bool)), "llr", fit_lda(ratios, truth[~early]))
