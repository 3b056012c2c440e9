"""Warnings that name the user's own line."""

import contextlib
import os
import warnings

import joblib
import sklearn

_LIBRARIES = (__file__, sklearn.__file__, joblib.__file__)
_PASSED_OVER = (
    *(os.path.dirname(file) + os.sep for file in _LIBRARIES),
    contextlib.__file__,
)


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the call that began the search, through a Pipeline or a nested search."""
    warnings.warn(message, category, skip_file_prefixes=_PASSED_OVER)
