# SPDX-License-Identifier: GPL-2.0-or-later
"""Reading trace-event JSON."""

import json
from decimal import Decimal


def read_trace(text):
    """Its microseconds are exact, to the nanosecond."""
    return json.loads(text, parse_float=lambda digits: round(Decimal(digits), 3))
