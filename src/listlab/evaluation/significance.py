"""Paired t-tests, plain and clustered, and Holm's correction."""

from dataclasses import dataclass

import numpy as np
from scipy import stats


@dataclass(frozen=True)
class Test:
    difference: float
    p: float
    low: float
    high: float


def paired_t_test(differences: np.ndarray) -> Test:
    """Two-sided, with the 95% interval of the mean difference. One pair allows no test."""
    mean = float(differences.mean())
    if len(differences) < 2:
        return Test(mean, np.nan, np.nan, np.nan)
    if np.allclose(differences, mean, rtol=1e-12, atol=0):  # SciPy would divide by zero
        return Test(mean, float(mean == 0), mean, mean)
    test = stats.ttest_1samp(differences, 0)
    return Test(mean, float(test.pvalue), *map(float, test.confidence_interval()))


def clustered_p(differences: np.ndarray, clusters: np.ndarray) -> float:
    """Of the same test with cluster-robust (CR1) errors, on one degree of freedom fewer than there
    are clusters. With a cluster for each pair it is the plain test. One cluster allows no test.
    """
    mean = differences.mean()
    sums = np.bincount(clusters, differences - mean)[np.bincount(clusters) > 0]
    if len(sums) < 2:
        return np.nan
    error = np.sqrt(sums @ sums * len(sums) / (len(sums) - 1)) / len(differences)
    if error <= 1e-12 * abs(mean):
        return float(mean == 0)
    return float(2 * stats.t.sf(abs(mean) / error, len(sums) - 1))


def holm(p_values: np.ndarray) -> np.ndarray:
    """NaN stands for a test that could not be made, and does not count."""
    order = np.argsort(p_values, kind="stable")[: np.count_nonzero(~np.isnan(p_values))]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1)
