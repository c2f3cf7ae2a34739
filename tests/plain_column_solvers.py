"""OMP and K-SVD as in the textbook, and equation 8 as a linear programme."""

import numpy as np
from scipy.optimize import linprog


def plain_omp(dictionary, signals, sparsity):
    units = dictionary / np.linalg.norm(dictionary, axis=0)
    codes = np.zeros((dictionary.shape[1], signals.shape[1]), signals.dtype)
    for code, signal in zip(codes.T, signals.T, strict=True):
        chosen = []
        for _ in range(sparsity):
            chosen.append(abs(units.conj().T @ (signal - dictionary @ code)).argmax())
            code[chosen] = np.linalg.lstsq(dictionary[:, chosen], signal)[0]
    return codes


def plain_recursive_omp(dictionary, signals, sparsity):
    """Each step takes the atom that is nearest the residual outside the chosen atoms' span."""
    codes = np.zeros((dictionary.shape[1], signals.shape[1]), signals.dtype)
    for code, signal in zip(codes.T, signals.T, strict=True):
        chosen = []
        for _ in range(sparsity):
            basis = np.linalg.qr(dictionary[:, chosen])[0]
            outside = dictionary - basis @ (basis.conj().T @ dictionary)
            norms = np.linalg.norm(outside, axis=0)
            norms[chosen] = np.inf
            chosen.append((abs(outside.conj().T @ signal) / norms).argmax())
        code[chosen] = np.linalg.lstsq(dictionary[:, chosen], signal)[0]
    return codes


def plain_sweep(dictionary, codes, signals, power_steps, relaxation=1.5):
    """K-SVD's new atoms: each in turn moves towards its residual's leading singular vector."""
    dictionary, codes = dictionary.copy(), codes.copy()
    for atom, weights in zip(dictionary.T, codes, strict=True):
        users = np.flatnonzero(weights)
        left = (signals - dictionary @ codes + np.outer(atom, weights))[:, users]
        for _ in range(power_steps):
            fitted = left @ weights[users].conj() / np.linalg.norm(weights) ** 2
            atom += relaxation * (fitted - atom)
            atom /= np.linalg.norm(atom)
            weights[users] = atom.conj() @ left
    return dictionary


def highs(matrix, target, delta):
    split = np.hstack([matrix, -matrix])
    bounds = np.concatenate([delta + target, delta - target])
    return linprog(np.ones(split.shape[1]), np.vstack([split, -split]), bounds)
