"""The pytest plugin. pytest imports it in every run, so without `--provenn` it only declares that option."""

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("provenn").addoption(
        "--provenn", action="store_true", help="Also check each contracted function, as `provenn prove` does."
    )


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("provenn"):
        from provenn_cli.pytest_items import ContractPlugin

        config.addinivalue_line("markers", "provenn: the check of a contracted function")
        config.pluginmanager.register(ContractPlugin(config), "provenn-contracts")
