"""The small dense steps that BLAS and LAPACK do slowly or not at all."""

import numpy as np

from sonosift.compiled import kernel

RIDGE = 1e-6  # above the rounding of a single-precision curvature
LEAST_PIVOT = 1e-12


@kernel
def invert_factors(matrices: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Replace each `C` by `L⁻¹`, where `L Lᴴ = C + noise·I`. Returns the log determinants.

    `matrices` is the real view `(bins, size, parts·size)` of real or complex matrices.
    """
    bins, size, width = matrices.shape
    parts = width // size
    log_determinants = np.zeros(bins)
    turned = np.zeros(width)
    for b in range(bins):
        rows = matrices[b]
        for k in range(size):
            # Gaussian elimination. Row k holds its row of L⁻¹ up to the diagonal, then that of Lᴴ.
            pivot = max(rows[k, parts * k], 0.0) + noise[b]
            log_determinants[b] += np.log(pivot)
            scale = 1 / np.sqrt(pivot)
            row = rows[k]
            row[parts * k : parts * (k + 1)] = 0.0
            row[parts * k] = 1.0
            for j in range(width):
                row[j] *= scale
            if parts == 2:
                for j in range(size):
                    turned[2 * j], turned[2 * j + 1] = -row[2 * j + 1], row[2 * j]
            for i in range(k + 1, size):
                other = rows[i]
                real = row[parts * i]
                other[parts * k] = 0.0
                if parts == 2:
                    imag = row[2 * i + 1]
                    other[2 * k + 1] = 0.0
                    for j in range(width):
                        other[j] -= real * row[j] - imag * turned[j]
                else:
                    for j in range(width):
                        other[j] -= real * row[j]
            row[parts * (k + 1) :] = 0.0
    return log_determinants


@kernel
def add_products(left: np.ndarray, right: np.ndarray, total: np.ndarray) -> None:
    """`total[j] += Σ left[b, i, j] · right[b, i, j]`, for real arrays with contiguous rows."""
    for b in range(left.shape[0]):
        for i in range(left.shape[1]):
            for j in range(left.shape[2]):
                total[j] += np.float64(left[b, i, j]) * np.float64(right[b, i, j])


@kernel
def newton_target(
    gamma: np.ndarray,
    measured: np.ndarray,
    own: np.ndarray,
    expected: np.ndarray,
    observed: np.ndarray,
) -> np.ndarray:
    """The best non-negative variances under a quadratic model of equation 14 around `gamma`.

    Its slope is `own - measured`, and its curvature is positive and becomes the Hessian,
    `2·observed - expected`, at the minimum.
    """
    size = len(gamma)
    ratio, scale, unit = np.empty(size), np.empty(size), np.empty((size, size))
    # Far from the minimum the Hessian takes timid steps up and wild ones down; with this scaling,
    # a lone atom in a lone bin reaches its minimum in one.
    for i in range(size):
        ratio[i] = np.sqrt(max(measured[i] / max(own[i], 1e-300), 1e-3))
    for share in (1.0, 0.5, 0.0):
        for i in range(size):
            for j in range(size):
                seen = observed[i, j] / (ratio[i] * ratio[j])
                unit[i, j] = (1 + share) * seen - share * expected[i, j]
            unit[i, i] += 1e-6 * expected[i, i] + 1e-300
            scale[i] = np.sqrt(abs(unit[i, i]))
        for i in range(size):
            for j in range(size):
                unit[i, j] /= scale[i] * scale[j]
            unit[i, i] += RIDGE / 2
        if share == 0 or _is_positive(unit):
            break
    slope, start, steepest = np.empty(size), np.empty(size), 0.0
    for i in range(size):
        unit[i, i] += RIDGE / 2
        slope[i] = (own[i] - measured[i]) / scale[i]
        steepest = max(steepest, abs(slope[i]))
    steepest = steepest or 1.0
    for i in range(size):
        slope[i], start[i] = slope[i] / steepest, gamma[i] * scale[i] / steepest
    target = nonnegative_minimum(unit, slope, start)
    for i in range(size):
        target[i] *= steepest / scale[i]
    return target


@kernel
def _is_positive(matrix: np.ndarray) -> bool:
    factor, order = np.zeros(matrix.shape), np.zeros(len(matrix), np.int64)
    for i in range(len(matrix)):
        _append(matrix, factor, order, i, i)
        if factor[i, i] ** 2 < 2 * LEAST_PIVOT:
            return False
    return True


@kernel
def nonnegative_minimum(matrix: np.ndarray, slope: np.ndarray, start: np.ndarray) -> np.ndarray:
    """The `x ≥ 0` that minimises `slopeᵀd + ½ dᵀ matrix d`, `d = x - start`, by an active set.

    `matrix` is positive definite with a diagonal near 1.
    """
    size = len(slope)
    x, gradient = start.copy(), slope.copy()
    factor, free, step = np.zeros((size, size)), np.zeros(size, np.int64), np.zeros(size)
    count = 0
    for i in range(size):
        if x[i] > 0:
            count = _append(matrix, factor, free, count, i)
    for _ in range(4 * size + 4):  # each step descends, so stopping early is safe
        _newton_step(factor, free, count, gradient, step)
        length, blocking = 1.0, -1
        for k in range(count):
            if x[free[k]] + length * step[k] < 0:
                length, blocking = -x[free[k]] / step[k], k
        for k in range(count):
            i, change = free[k], length * step[k]
            x[i] = max(x[i] + change, 0.0)
            for j in range(size):
                gradient[j] += change * matrix[i, j]
        if blocking >= 0:
            x[free[blocking]] = 0.0
            count = _remove(factor, free, count, blocking)
            continue
        steepest, entering = -1e-9, -1
        for i in range(size):
            if x[i] == 0 and gradient[i] < steepest:
                steepest, entering = gradient[i], i
        for k in range(count):
            if free[k] == entering:
                entering = -1
        if entering < 0:
            break
        count = _append(matrix, factor, free, count, entering)
    return x


@kernel
def _append(matrix: np.ndarray, factor: np.ndarray, free: np.ndarray, count: int, new: int) -> int:
    """Extend the Cholesky `factor` of the `free` rows and columns by variable `new`."""
    rest = matrix[new, new]
    for k in range(count):
        value = matrix[new, free[k]]
        for j in range(k):
            value -= factor[k, j] * factor[count, j]
        factor[count, k] = value / factor[k, k]
        rest -= factor[count, k] ** 2
    factor[count, count] = np.sqrt(max(rest, LEAST_PIVOT))
    free[count] = new
    return count + 1


@kernel
def _remove(factor: np.ndarray, free: np.ndarray, count: int, gone: int) -> int:
    """Drop row `gone` of `factor`, and make it triangular again by Givens rotations."""
    cos, sin = np.empty(count), np.empty(count)
    for k in range(gone, count - 1):
        free[k] = free[k + 1]
        for j in range(gone):
            factor[k, j] = factor[k + 1, j]
        carried = factor[k + 1, gone]
        for j in range(gone, k):
            factor[k, j] = cos[j] * carried + sin[j] * factor[k + 1, j + 1]
            carried = cos[j] * factor[k + 1, j + 1] - sin[j] * carried
        factor[k, k] = np.sqrt(carried**2 + factor[k + 1, k + 1] ** 2)
        cos[k], sin[k] = carried / factor[k, k], factor[k + 1, k + 1] / factor[k, k]
    return count - 1


@kernel
def _newton_step(
    factor: np.ndarray, free: np.ndarray, count: int, gradient: np.ndarray, step: np.ndarray
) -> None:
    for k in range(count):
        value = -gradient[free[k]]
        for j in range(k):
            value -= factor[k, j] * step[j]
        step[k] = value / factor[k, k]
    for k in range(count - 1, -1, -1):
        value = step[k] / factor[k, k]
        step[k] = value
        for j in range(k):
            step[j] -= factor[k, j] * value
