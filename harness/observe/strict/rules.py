"""How strict a run is. This module is quick to import, unlike the checks themselves."""

from typing import Literal

#: "memory" is strict mode without the calling convention at the user's own calls.
Strictness = bool | Literal["memory"]
