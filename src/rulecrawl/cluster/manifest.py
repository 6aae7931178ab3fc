"""A job as workers on other machines get it, and whether a worker has all that it needs."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from hashlib import blake2b
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from rulecrawl.cluster.messages import JobManifest
from rulecrawl.job.job import Job
from rulecrawl.job.spec import JobSpec, StartSpec, listed
from rulecrawl.job.starts import Start
from rulecrawl.job.templates import names_in
from rulecrawl.job.validation import validate
from rulecrawl.model.errors import UsageError
from rulecrawl.model.nodes import Role
from rulecrawl.model.version import __version__
from rulecrawl.worker.hooks import Hooks

_ROLE_OF = {"page": "parse", "on_status": "parse", "before_fetch": "fetch", "proxies": "fetch"}


def write_manifest(job: Job, hooks: Hooks, name: str) -> JobManifest:
    spec, ca_file = job.spec, job.settings.ca_file
    spec = replace(
        spec,
        start=[_without_file(start) for start in job.starts],
        fetch=replace(spec.fetch, verify=bool(spec.fetch.verify)),
        name=None,
        files=None,
        handlers=None,
        pages={**spec.pages, **{page: None for page in hooks.pages if page not in spec.pages}},
    )
    return JobManifest(
        version=__version__,
        name=name,
        job=msgspec.to_builtins(spec),
        overrides=job.overrides,
        reads_environment=job.secrets.reads_environment,
        ca_certificates=ca_file.read_text("latin-1") if ca_file else None,
        hooks=[(kind, key, *_identity(hook)) for kind, key, hook in _each(hooks)],
    )


def worker_options(job: Job, manifest: JobManifest) -> list[str]:
    """What a worker must be started with. Call this once the rules are compiled."""
    options = [word for name in sorted(job.secrets.in_missions) for word in ("--env", name)]
    return options + (["--handlers", job.spec.handlers or "FILE"] if manifest.hooks else [])


def read_manifest(manifest: JobManifest, environment: Mapping[str, str], scratch: Path) -> Job:
    """Raises UsageError for one that this worker cannot follow."""
    if manifest.version != __version__:
        raise UsageError(f"it is run by rulecrawl {manifest.version}, and this is {__version__}")
    spec = validate(manifest.job, JobSpec)
    has_listing = any(isinstance(getattr(one, "for_", None), str) for one in listed(spec.start))
    if spec.handlers or has_listing or isinstance(spec.fetch.verify, str):
        raise UsageError("it names a file, and a worker opens none that Redis names")
    if manifest.ca_certificates is not None:
        (scratch / "ca.pem").write_text(manifest.ca_certificates, "latin-1")
        spec = replace(spec, fetch=replace(spec.fetch, verify=str(scratch / "ca.pem")))
    # A job reads the environment only if it has a path.
    path = scratch / "job" if manifest.reads_environment else None
    return Job(msgspec.to_builtins(spec), path, manifest.overrides, environment)


def check_secrets(job: Job, role: Role) -> None:
    """Call this once the rules are compiled, for they name secrets too. Raises UsageError."""
    secrets = job.secrets
    # A parse node sends nothing, but a copy that was archived unmasked has these in its links.
    needed = secrets.in_missions & secrets.in_urls if role == "parse" else secrets.in_missions
    if missing := [name for name in secrets.missing() if name in needed]:
        options = " ".join(f"--env {name}" for name in missing)
        raise UsageError(f"it needs {', '.join(missing)}. Set that, and start this with {options}")


def hooks_for(manifest: JobManifest, role: Role, offered: Hooks) -> Hooks:
    """Of the operator's hooks, those that the crawl has too, and no other. Raises UsageError."""
    by_name: dict[tuple[str, ...], list[tuple[str, Any]]] = {}
    for kind, key, hook in _each(offered):
        name, digest = _identity(hook)
        by_name.setdefault((kind, key, name), []).append((digest, hook))
    hooks = Hooks()
    for kind, key, name, digest in manifest.hooks:
        if role not in ("both", _ROLE_OF[kind]):
            continue
        what = f"the Python hook {name} ({' '.join(filter(None, (kind, key)))})"
        if not by_name.get((kind, key, name)):
            raise UsageError(f"it needs {what}. Start this with --handlers FILE")
        own_digest, hook = by_name[kind, key, name].pop(0)
        if digest and own_digest and digest != own_digest:
            raise UsageError(f"{what} differs from the one here. Copy the crawl's handlers file")
        _list_of(hooks, kind, key).append(hook)
    return hooks


def handled_pages(manifest: JobManifest) -> set[str]:
    return {key for kind, key, *_ in manifest.hooks if kind == "page"}


def _without_file(start: Start) -> StartSpec:
    """Workers start nothing. One line of a list tells them the names that it passes on."""
    if not isinstance(start.spec.for_, str):
        return start.spec
    first = next(start.values(), None) or dict.fromkeys(names_in(start.spec))
    return replace(start.spec, for_={name: [value] for name, value in first.items()})


def _each(hooks: Hooks) -> Iterator[tuple[str, str, Callable[..., Any]]]:
    for page, handlers in hooks.pages.items():
        yield from (("page", page, handler) for handler in handlers)
    for status, handlers in hooks.on_status.items():
        yield from (("on_status", str(status), handler) for handler in handlers)
    yield from (("before_fetch", "", hook) for hook in hooks.before_fetch)
    yield from (("proxies", "", hook) for hook in hooks.proxies)


def _list_of(hooks: Hooks, kind: str, key: str) -> list[Any]:
    if kind == "page":
        return hooks.pages.setdefault(key, [])
    if kind == "on_status":
        return hooks.on_status.setdefault(int(key), [])
    return hooks.before_fetch if kind == "before_fetch" else hooks.proxies


def _identity(hook: Callable[..., Any]) -> tuple[str, str]:
    """Its name and, if its source can be had, a digest of that."""
    name = getattr(hook, "__name__", type(hook).__name__)
    try:
        words = inspect.getsource(hook).split()
    except (OSError, TypeError):
        return name, ""
    return name, blake2b(" ".join(words).encode(), digest_size=8).hexdigest()
