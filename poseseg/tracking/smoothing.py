"""The 1-euro filter (Casiez, Roussel and Vogel 2012): it steadies what rests, and keeps up with what moves."""

import math

import numpy as np

_RESTING_CUTOFF = 1.0  # Hz
_SPEED_CUTOFF = 2.0
_CUTOFF_PER_SPEED = 12.0  # Hz more, for each size of the person a second


class JointFilter:
    def __init__(self, joints: np.ndarray, time: float) -> None:
        self.joints, self.time, self.velocity = joints, time, np.zeros_like(joints)

    def update(self, joints: np.ndarray, time: float, size: float) -> np.ndarray:
        """The steadied joints (K, 2) of a person whose longer side is `size`."""
        step, self.time = max(time - self.time, 1e-3), time

        def gain(cutoff: float | np.ndarray) -> float | np.ndarray:
            return 1 / (1 + 1 / (2 * math.pi * cutoff * step))

        self.velocity = self.velocity + gain(_SPEED_CUTOFF) * ((joints - self.joints) / step - self.velocity)
        speed = np.linalg.norm(self.velocity, axis=1, keepdims=True) / max(size, 1)
        self.joints = self.joints + gain(_RESTING_CUTOFF + _CUTOFF_PER_SPEED * speed) * (joints - self.joints)
        return self.joints
