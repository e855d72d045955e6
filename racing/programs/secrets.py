"""Masking values from the environment in texts that are stored or shown."""

import os
import re
from collections.abc import Iterable, Mapping

Secrets = Mapping[str, str]  # the name of the environment variable, by value

_SECRET_NAME = re.compile(
    r"(TOKEN|KEY|AUTH|PASS|PAT)(?![A-Z])|SECRET|PASSW|CREDENTIAL", re.IGNORECASE
)
# Shorter values would match unrelated text.
MIN_SECRET_LENGTH = 6
_MIN_UNNAMED_SECRET_LENGTH = 16


def find_secrets(environment: Mapping[str, str]) -> dict[str, str]:
    """Return the variables whose names suggest a credential. Existing paths are not secrets."""
    return {
        value: name
        for name, value in environment.items()
        if len(value) >= MIN_SECRET_LENGTH
        and _SECRET_NAME.search(name)
        and not os.path.exists(value)
    }


def find_embedded_secrets(texts: Iterable[str]) -> dict[str, str]:
    """Return the credentials and other long values from the environment that ``texts`` contain."""
    joined = "\0".join(texts)
    long_values = {
        value: name
        for name, value in os.environ.items()
        if len(value) >= _MIN_UNNAMED_SECRET_LENGTH and not os.path.exists(value)
    }
    candidates = long_values | find_secrets(os.environ)
    return {value: name for value, name in candidates.items() if value in joined}


def mask_secrets(text: str, secrets: Secrets) -> str:
    """Replace each secret by ``$NAME``.

    >>> mask_secrets("--token=abc123", {"abc123": "API_TOKEN"})
    '--token=$API_TOKEN'
    """
    for value in sorted(secrets, key=len, reverse=True):  # one may contain another
        text = text.replace(value, f"${secrets[value]}")
    return text
