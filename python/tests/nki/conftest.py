"""Tests import our `nki` by its own name, since the public one exists only while a device is active."""

import pytest

import tiletime


@pytest.fixture
def npu():
    with tiletime.device() as device:
        yield device
