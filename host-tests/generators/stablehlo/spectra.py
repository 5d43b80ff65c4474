"""The JAX functions with Fourier transforms and complex numbers."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from cases import Input, case, flat, weights
from jax import Array, lax
from jax.scipy import signal

COMPLEX = np.complex64


@case(Input((2, 3, 4)), Input((3, 5), COMPLEX))
def transforms(x: Array, z: Array) -> Any:
    """each type of Fourier transform, along one to three axes"""
    fft = jnp.fft
    forward = flat(fft.fft(x, 7), fft.rfftn(x), fft.fft(z, axis=0), fft.fftshift(fft.fft2(z)))
    return forward / 4, flat(fft.ifft2(z), fft.ihfft(x)), flat(fft.irfft(z, 9), fft.irfft2(z))


@case(Input((40,)), form="exported")
def signals(x: Array) -> Any:
    """jax.scipy.signal: stft, istft, welch and fftconvolve"""
    _, _, bins = signal.stft(x, nperseg=16)
    _, restored = signal.istft(bins * (abs(bins) > 0.2), nperseg=16)
    _, density = signal.welch(x, nperseg=12)
    return bins, flat(restored, density, signal.fftconvolve(x, weights(5), "same"))


@case(Input((4,), COMPLEX), Input((4,), COMPLEX), Input((4,)))
def complex_maths(a: Array, b: Array, x: Array) -> Any:
    """complex arithmetic, also at zero and on the axes"""
    a = jnp.concatenate([a, np.array([0, -4, 2j], COMPLEX)])
    b = jnp.concatenate([b, np.array([2, 0.5, -1j], COMPLEX)])
    values = [a + b, a - b, a * b, a / b, -a, a.conj(), jnp.square(a), a**3, a**b, jnp.exp(a)]
    values += [jnp.log(b), jnp.sqrt(a), jnp.sign(a), jnp.where(a.real > 0, a, b), b / (b * 1e25)]
    values += [b[:4] * x, b[:4] / (abs(x) + 1), jnp.exp(1j * x), lax.iota(COMPLEX, 3) * (1 + 2j)]
    values += [a * a.conj(), b.conj() * a]
    tests = flat(a == a.real, a != a.conj(), a < b)
    return flat(*values), flat(abs(a), jnp.angle(b), a.astype(np.float32)), tests


@case(Input((3, 4), COMPLEX), Input((), np.int32, 0, 2))
def complex_movement(z: Array, n: Array) -> Any:
    """complex tensors through movement, sums, products, loops and branches"""
    mixed = weights(4, 2) + 1j * weights(2, 4).T
    moved = [z.T, z[::2, 1:], jnp.flip(z, 1), jnp.pad(z[0], 1), lax.pad(z[1], 2j, [(1, -1, 1)])]
    moved += [z[n], z[:, np.array([3, 0])], z.at[n].set(1j), z.at[np.array([0, 0]), n].add(z[1, 1])]
    moved += [jnp.broadcast_to(z[:, :1], (2, 3, 2)), lax.dynamic_update_slice(z[0], z[1, :2], [n])]
    sums = [z.sum(0), z.mean(), jnp.cumsum(z[0]), z @ mixed, z @ weights(4, 2), z.real @ mixed]
    sums += [jnp.convolve(z[0], z[1, :2])]
    turned, steps = lax.scan(lambda total, row: (total * 0.9j + row, total[0]), z[0], z)
    chosen = lax.switch(n, [jnp.conj, lambda row: row * z[1], jnp.flip], z[2])
    return flat(*moved, *sums, turned, steps, chosen)


@case(Input((6,), np.complex128), Input((2,), COMPLEX), wide=True, form="generic")
def complex_wide(z: Array, narrow: Array) -> Any:
    """complex128, in the generic syntax"""
    bins = jnp.fft.fft(z) * jnp.fft.rfft(z.real, 10)
    return bins, flat(bins.astype(COMPLEX), narrow * z.sum().astype(COMPLEX)), narrow + z[:2]
