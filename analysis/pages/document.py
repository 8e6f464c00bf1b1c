"""The one HTML document behind all pages, and the policy that keeps it from loading anything."""

from base64 import b64encode
from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path

_ASSETS = Path(__file__).with_name("assets")
_ENTRY = "main.js"


def _joined(pattern: str) -> str:
    files = sorted(_ASSETS.glob(pattern), key=lambda file: (file.name == _ENTRY, file.name))
    return "\n".join(file.read_text(encoding="utf-8") for file in files)


def _digest(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"


def document(embedded: Mapping[str, bytes] | None = None) -> str:
    """With `embedded` (gzipped JSON by name) the page is self-contained. Otherwise it fetches from its server."""
    # The scripts are one module: a file may use any other's names inside its functions.
    script, style = _joined("*.js"), _joined("*.css")
    policy = [
        "default-src 'none'",
        f"script-src {_digest(script)}",
        f"style-src {_digest(style)}",
        "img-src data:",
        "base-uri 'none'",
        "form-action 'none'",
        "require-trusted-types-for 'script'",
        *([] if embedded else ["connect-src 'self'"]),
    ]
    data = "\n".join(
        f'<script type="application/gzip" id="{name}">{b64encode(packed).decode()}</script>'
        for name, packed in (embedded or {}).items()
    )
    frame = (_ASSETS / "frame.html").read_text(encoding="utf-8")
    return frame.format(policy="; ".join(policy), style=style, data=data, script=script)
