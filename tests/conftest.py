"""Have property tests draw the same examples each time, and plots open no window."""

import os

from hypothesis import HealthCheck, settings

os.environ["MPLBACKEND"] = "agg"

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")
