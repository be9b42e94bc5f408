"""Estimates from sighted objects how far the true anchors are from those in use.

Sizes and shifts are natural logarithms, so 0.1 is about 10%.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from edgepost.findings.anchor_factor import Factor, from_edges, from_labels
from edgepost.findings.sightings import Sightings
from edgepost.types import Array

_TOLERANCE = 0.12
_FEWEST_KINDS = 4
_KINDS_PER_UNIT = 2.5  # of log size
# Between two anchors' views of one object: in a good model, and in noise.
_LEAST_NOISE, _MOST_NOISE = 0.05, 0.2
# A size leans towards its anchor's, by this share of the way; more in a weak model.
_LEAN, _MORE_LEAN = 0.03, 0.05
_BIAS = 0.025  # what no number of objects averages out
_RIDGE = 1e-4
_ROUNDS = 3


@dataclass(frozen=True, eq=False)
class AnchorFit:
    """Least squares finds the anchors' ratios; edges or labels the common factors.

    Attributes:
        anchors: (anchors, 2), those in use.
        shifts: (anchors, 2), which make them agree, and leave the mean box as it is.
        covariance: (anchors, anchors), of the shifts on either axis.
        witnesses: (anchors,), the kinds of object that each has seen with another.
        noise: What the shifts leave unexplained.
        factors: For widths and heights.
    """

    anchors: Array
    shifts: Array
    covariance: Array
    witnesses: Array
    noise: float
    factors: tuple[Factor, Factor]

    @classmethod
    def of(cls, anchors: Array, seen: Sightings) -> AnchorFit:
        fired = ~np.isnan(seen.log_sizes[..., 0])
        compared = fired & (fired.sum(axis=1, keepdims=True) > 1)
        witnesses = compared.sum(axis=0)
        sizes = np.nan_to_num(seen.log_sizes + _LEAN * (seen.log_sizes - anchors))
        centring = np.eye(len(anchors)) - witnesses / max(witnesses.sum(), 1)
        weights = fired.astype(float)
        for _ in range(_ROUNDS):  # two objects around one centre lose their weight
            shares = weights / weights.sum(axis=1, keepdims=True)
            normal = np.diag(weights.sum(axis=0) + _RIDGE) - weights.T @ shares
            inverse = centring @ np.linalg.inv(normal) @ centring.T
            deviations = sizes - np.einsum("na,nax->nx", shares, sizes)[:, None]
            shifts = -inverse @ np.einsum("na,nax->ax", weights, deviations)
            shifts[witnesses == 0] = 0
            agreed = np.einsum("na,nax->nx", shares, sizes + shifts)
            squares = ((sizes + shifts - agreed[:, None]) ** 2).mean(axis=2) * fired
            weights = fired / (1 + squares / (2 * _LEAST_NOISE) ** 2)

        freedom = fired.sum() - len(fired) - np.count_nonzero(witnesses) + 1
        noise = float(np.sqrt(squares.sum() / max(freedom, 1)))
        widths, heights = (
            from_labels(seen.labelled[:, axis] - agreed[:, axis])
            or from_edges(seen.reaches[..., axis], agreed[:, axis])
            for axis in range(2)
        )
        covariance = inverse * max(noise, _LEAST_NOISE) ** 2
        shifts /= 1 + _LEAN
        kinds = _kinds_seen(seen.class_id, agreed, compared)
        return cls(anchors, shifts, covariance, kinds, noise, (widths, heights))

    @property
    def explains(self) -> bool:
        """Whether any anchors at all would make the sizes agree."""
        return self.noise < _MOST_NOISE

    @property
    def measured(self) -> Array:
        return self.witnesses >= _FEWEST_KINDS

    @property
    def ratios_wrong(self) -> bool:
        excess, errors = self._excess(self.measured)
        return bool((excess > 3 * errors).any())

    @property
    def ratios_right(self) -> bool:
        """Judges the anchors that have fired, as only they have made boxes."""
        excess, errors = self._excess(self.witnesses > 0)
        return excess.size > 1 and bool((excess < -errors).all())

    @property
    def fitted(self) -> Array:
        """The anchors that fit best, in pixels."""
        common = [factor.value for factor in self.factors]
        fitted: Array = np.exp(self.anchors + self.shifts + common)
        return fitted

    @property
    def errors(self) -> Array:
        """The relative standard errors of `fitted`; infinite for a guess."""
        common = np.array([factor.error for factor in self.factors])
        own = np.where(self.measured, np.diag(self.covariance), np.inf)
        errors: Array = np.sqrt(own[:, None] + common**2 + _BIAS**2)
        return errors

    def favours(self, anchors: Array) -> bool:
        """Tells whether these anchors, in pixels, suit all that is known so far."""
        known = np.isfinite([factor.error for factor in self.factors])
        if anchors.shape != self.anchors.shape or not known.any():
            return False
        gaps = np.log(anchors / self.fitted)[self.measured]
        common = gaps.sum(axis=0) / max(len(gaps), 1)
        is_close = (np.abs(common[known]) < _TOLERANCE / 2).all()
        return bool(gaps.size and is_close and np.abs(gaps - common).max() < _TOLERANCE)

    def _excess(self, chosen: Array) -> tuple[Array, Array]:
        """Returns how far each two anchors disagree beyond reason, and its error."""
        shifts, anchors = self.shifts[chosen], self.anchors[chosen]
        allowed = _TOLERANCE + _MORE_LEAN * np.abs(anchors[:, None] - anchors)
        excess = (np.abs(shifts[:, None] - shifts) - allowed).max(axis=2)
        covariance = self.covariance[chosen][:, chosen]
        variances = np.diag(covariance)[:, None] + np.diag(covariance) - 2 * covariance
        return excess, np.sqrt(np.maximum(variances, 0))


def _kinds_seen(class_id: Array, sizes: Array, compared: Array) -> Array:
    """One odd object that moves through a video must not pass for many."""
    kinds = class_id * 10_000 + (sizes * _KINDS_PER_UNIT).round() @ [100, 1]
    return np.array([len(set(kinds[own].tolist())) for own in compared.T])
