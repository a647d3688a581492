# SPDX-License-Identifier: GPL-2.0-or-later
"""Writing the databases of hosts into the test's folder."""

import pytest

from support.fleet import Replays


@pytest.fixture(scope="session")
def replays(tmp_path_factory):
    return Replays(tmp_path_factory.mktemp("replays"))


@pytest.fixture
def store(replays, tmp_path):
    def store_host(host, path, name=None, isolated=None):
        return replays.store(host, tmp_path / path, name, isolated)

    return store_host
