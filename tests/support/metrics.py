# SPDX-License-Identifier: GPL-2.0-or-later
"""Reading Prometheus's text format."""

import re

SAMPLE = re.compile(r"(\w+)(?:\{(.*)\})? (\S+)")
LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


def unescape(value):
    return re.sub(r"\\(.)", lambda match: match[1].replace("n", "\n"), value)


class Metrics:
    def __init__(self, text):
        self.samples = {}
        for line in text.splitlines():
            if not line.startswith("#"):
                name, labels, value = SAMPLE.fullmatch(line).groups()
                pairs = frozenset((k, unescape(v)) for k, v in LABEL.findall(labels or ""))
                assert (name, pairs) not in self.samples, line
                self.samples[name, pairs] = float(value)

    def values(self, name, **labels):
        """Of the series that have these labels, in the order of the text."""
        wanted = {(key, str(value)) for key, value in labels.items()}
        return [v for (n, pairs), v in self.samples.items() if n == name and wanted <= pairs]

    def assert_follows(self, earlier):
        for key, value in earlier.samples.items():
            assert key in self.samples
            assert self.samples[key] >= value or not key[0].endswith("_total"), key


def scrape(guest, host="127.0.0.1", port=9742):
    reply = guest.run(f"""
        exec 3<>/dev/tcp/{host}/{port}
        printf 'GET /metrics HTTP/1.0\\r\\n\\r\\n' >&3
        cat <&3
    """).stdout
    head, body = reply.replace("\r", "").split("\n\n", 1)
    assert " 200 " in head
    return Metrics(body)
