"""The frozen networks that describe photographs: what they are, and their download.

Saved runs depend on every number here. A change needs a new entry, and the old one kept.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fashionlab import cache
from fashionlab.encoders.opening import extra
from fashionlab.errors import UserError, explain, explain_status, note, reported_as
from fashionlab.paths import checksum

WEIGHTS, TOKENIZER = "model.safetensors", "tokenizer.json"
QUICKER = "--features dinov2 trains four times as fast, from 88 MB, but is less accurate."


@dataclass(frozen=True, eq=False)
class Pretrained:
    key: str
    repository: str
    revision: str
    sha256: dict[str, str]
    megabytes: int
    size: int
    colours: tuple[Any, Any]  # the mean and the standard deviation of its training pictures
    seconds: float  # a picture, on one core without bfloat16
    # Chosen on training photographs of clothes and of hand signs: docs/performance.md says how.
    same_group: float  # the cosine, about the set's mean, above which two photographs are one group
    copy: float  # the cosine above which a picture is a training picture, saved again
    token: int = 0  # the width of its class token, which alone is used to find strangers
    advice: str = ""

    def __str__(self) -> str:
        return f"{self.repository} at revision {self.revision}, on {self.size}x{self.size} pixels"


SIGLIP = Pretrained(
    key="siglip",
    repository="google/siglip-base-patch16-224",
    revision="7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
    sha256={
        "config.json": "cd85b3d28829722820bcb89a2cfbb4160e55fd359249a3044da724166a8d9688",
        TOKENIZER: "c6e405cb7c670d56636a9402c81023a55bc6c3c53d89cf02b92f5c5005bfe920",
        WEIGHTS: "2c63cb7d1f2e95ba501893cbb8faeb4ea9a3af295498d35097126228659c2af8",
    },
    megabytes=813,
    size=224,
    colours=(0.5, 0.5),
    seconds=0.45,
    same_group=0.78,
    copy=0.92,
    advice=QUICKER,
)
DINOV2 = Pretrained(
    key="dinov2",
    repository="facebook/dinov2-small",
    revision="ed25f3a31f01632728cabb09d1542f84ab7b0056",
    sha256={
        "config.json": "1809f83e3bdb1609a501a610ad4a742f4fd8ae44d72ca4aa0df52d1f2ac8628d",
        WEIGHTS: "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    },
    megabytes=88,
    size=182,
    colours=((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
    seconds=0.13,
    same_group=0.87,
    copy=0.98,
    token=384,
)
NETWORKS = {network.key: network for network in (SIGLIP, DINOV2)}


def download(network: Pretrained) -> Path:
    """The network's folder, with all its files."""
    return [fetch(network, file) for file in network.sha256][-1].parent


def fetch(network: Pretrained, file: str) -> Path:
    """The internet is asked only for what is not on disk, whole."""
    hub, name, sha256 = extra("huggingface_hub"), network.repository, network.sha256[file]
    path = hub.try_to_load_from_cache(name, file, revision=network.revision)
    if is_there := isinstance(path, str):
        if _is_whole(Path(path), sha256):
            return Path(path)
        note(f"{path} is damaged.")
    failure = f"photographs need {name}, and its download failed:"
    cost = f" ({network.megabytes} MB, once). {network.advice}" if file == WEIGHTS else "."
    note(f"Downloading {file} of {name} from huggingface.co{cost}".strip())
    with reported_as(lambda error: f"{failure} {_cause(error)}"):
        # The download retries for half a minute and hides the cause, so ask once first.
        # The model is public, and a stale login would only be refused.
        hub.get_hf_file_metadata(hub.hf_hub_url(name, file, revision=network.revision), token=False)
        path = hub.hf_hub_download(
            name, file, revision=network.revision, token=False, force_download=is_there
        )
    if not _is_whole(Path(path), sha256):
        raise UserError(f"{failure} {file} has the wrong checksum. Is a proxy in the way?")
    return Path(path)


def _is_whole(path: Path, sha256: str) -> bool:
    """A file is hashed again only if it has been written to, or replaced, since it passed."""
    facts = path.stat()
    key = facts.st_ino, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns
    receipt = cache.entry("checked", sha256, key)
    if not cache.load(receipt):
        if checksum(path) != sha256:
            return False
        cache.store(receipt, passed=True)
    return True


def _cause(error: BaseException) -> str:
    if (response := getattr(error, "response", None)) is not None:
        return explain_status(response.status_code)
    if type(error).__module__.startswith(("httpx", "httpcore")):
        return f"no connection to the server ({explain(error)}). Connect and try again."
    if getattr(error, "errno", None):
        return f"{explain(error)} To keep it on another disk, set HF_HOME."
    return _cause(error.__cause__) if error.__cause__ else explain(error)
