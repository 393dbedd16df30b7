"""Takes secrets, addresses and folders out of text that is bound for a committed file."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any

# A folder's name may hold spaces. One that ends in a space is rather the gap between two paths.
_FOLDERS = re.compile(r"""(?:(?<=file://)|(?<![\w/.)\]]))/(?![/\s])(?:[^\n/"]*[^\s/'",=(\[]/)+""")
_HOME = re.compile(rf"(?<![\w/])(/home/[\w.-]+|/Users/[\w.-]+|{re.escape(str(Path.home()))})(?![\w.-]|/[^\s'\"])")
_SECRET_WORDS = (
    r"\w*key|keys|\w*token|\w*secrets?|\w*password|passwd|pwd?|pass|passphrase|pin|credentials?|auth|authorization"
    "|bearer|cookie|signature|dsn|login|user|username|uid|email|host|hostname|server"
)
#: A name's last word says what it holds: `api_key` is a secret, and `user_column` is not. Nor are counts and columns.
_SECRET_NAME = re.compile(
    rf"(?!(?:n|num|max|min|sort|group|join|primary|pad|eos) )(?:.* )?(?:{_SECRET_WORDS})(?: id| \d+)?"
    "|.*(?:password|secret).*"
)
_ADDRESS = re.compile(
    r"""\b(?!file:)[a-z][\w+.:-]*://[^\s'"]+|[\w.+-]+(?::[^\s@'"]+)?@[\w-]+(?:\.[\w-]+)*\.[a-z]{2,}\b"""
)
#: A login without a scheme, as in `alice/word@host:1521`.
_LOGIN = re.compile(r"[\w.-]+[:/][^\s@/]+@[\w.-]+(?::\d+)?(?:/\w*)?")
#: A web page's address without a login or a query, as in a dataset's credits.
_PUBLIC_ADDRESS = re.compile(r"https?://[^@?]*")
_ASSIGNED = re.compile(rf"""(?i)(?<![a-z])((?:{_SECRET_WORDS})\s*=\s*['"]?)(?!hidden-)([^\s'",;&)]+)""")
#: The forms of well-known services' keys.
_KEY = re.compile(r"(?<![\w-])(?:sk-|sk_|hf_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|AKIA|AIza|eyJ)[\w.-]{6,}")


@cache
def hidden(secret: str) -> str:
    """A fingerprint in a secret's place. It is slow to make on purpose, against guessing a password from it."""
    digest = hashlib.scrypt(secret.encode(errors="replace"), salt=b"automl-harness", n=2**14, r=8, p=1)
    return f"hidden-{digest.hex()[:8]}"


def without_paths(text: str) -> str:
    """Cuts each absolute path down to its last part. A run's tables get committed, and paths name people."""
    return _FOLDERS.sub("", _HOME.sub("~", text))


def public_text(text: str, secrets: Iterable[str] = ()) -> str:
    """Free text without folders, without the known `secrets`, and without whatever looks like another."""
    for secret in sorted((one for one in secrets if len(one) > 3), key=len, reverse=True):
        # A short one, such as a user's name, is not cut out of longer words.
        pattern = re.escape(secret) if len(secret) > 7 else rf"(?<![\w.]){re.escape(secret)}(?!\w|\.\d)"
        text = re.sub(pattern, hidden(secret), text) if secret in text else text
    text = _ADDRESS.sub(lambda found: found[0] if _PUBLIC_ADDRESS.fullmatch(found[0]) else hidden(found[0]), text)
    text = _KEY.sub(lambda found: hidden(found[0]), text)
    return without_paths(text)


def public_value(name: str, value: Any) -> Any:
    """A parameter's value, with fingerprints for secrets and addresses, and absolute paths cut to their last part."""
    if _is_secret(name, value):
        return hidden(str(value))
    if isinstance(value, Mapping):
        return {key: public_value(str(key), item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(public_value(name, item) for item in value)
    if isinstance(value, str) and value.startswith(("/", "~/")):
        return PurePosixPath(_HOME.sub("~", value)).name
    return without_paths(value) if isinstance(value, str) else value


def secrets_in(parameters: Mapping[str, Any]) -> Iterator[str]:
    """The values that `public_value` hides, and the user, password and host of each address among them."""
    for name, value in parameters.items():
        if _is_secret(str(name), value):
            yield str(value)
            yield from (found[2] for found in _ASSIGNED.finditer(str(value)))
            for login in re.findall(r"://([^/?\s]+)", str(value)):
                yield from (part for part in re.split("[:@]", login) if part and not part.isdigit())
        elif isinstance(value, Mapping):
            yield from secrets_in(value)
        elif isinstance(value, list | tuple):
            yield from (secret for item in value for secret in secrets_in({name: item}))


def _is_secret(name: str, value: Any) -> bool:
    if not isinstance(value, str | int | float) or isinstance(value, bool) or value == "":
        return False
    words = re.split(r"[\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower())
    if _SECRET_NAME.fullmatch(" ".join(words)) or _LOGIN.fullmatch(str(value)):
        return True
    return isinstance(value, str) and any(pattern.search(value) for pattern in (_ADDRESS, _ASSIGNED, _KEY))
