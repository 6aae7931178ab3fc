"""This module makes and edits jobs: text in, saved text and a preview out."""

import threading
from collections import defaultdict
from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from typing import Any

import msgspec

from rulecrawl.infer import api as infer
from rulecrawl.infer.confirming import confirm_list
from rulecrawl.job.job import Job
from rulecrawl.model import urls
from rulecrawl.model.errors import RulecrawlError
from rulecrawl.model.mission import Mission
from rulecrawl.rules.extraction import Extractor
from rulecrawl.studio.editing import source
from rulecrawl.studio.editing.edits import AnyAction, Editor, PickColumn, Propose
from rulecrawl.studio.jobs_folder import JobsFolder, kind_of, revision_of
from rulecrawl.studio.preview import Previewer
from rulecrawl.studio.refusals import Refused, described
from rulecrawl.studio.sample_pages import SampleCache


class NewJob(msgspec.Struct, forbid_unknown_fields=True):
    """This is the app's request to create a job."""

    # A URL or a cURL command.
    source: str
    render: bool = False
    # A `$` rule file, to use in place of a proposal.
    rules: str | None = None


class Edit(msgspec.Struct, forbid_unknown_fields=True):
    """This is the app's request to change a job. With no text and no action, it only previews."""

    page: str | None = None
    links: dict[str, int] = {}
    # What the file was when the app last saw it.
    revision: str | None = None
    text: str | None = None
    action: AnyAction | None = None
    reload: bool = False
    # Set while the user types: a half-typed address must get no request, and no secret.
    offline: bool = False


class Workbench:
    """This creates and edits job files, and answers each edit with a preview.

    It owns the sample pages and the secrets that the user typed, and `Studio` calls it. Edits to
    one job take turns, and the secrets are never written to disk.
    """

    def __init__(self, folder: JobsFolder) -> None:
        self.folder = folder
        self.sample_cache = SampleCache()
        # The values of `${NAME}`, by job. They are never written anywhere.
        self.secrets: defaultdict[str, dict[str, str]] = defaultdict(dict)
        self._locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    def create(self, new: NewJob) -> dict[str, Any]:
        request = _request_in(new.source.strip())
        start: Any = request.mission
        start, name = start["url"] if start.keys() == {"url"} else start, "items"
        page: dict[str, Any] = {"render": True} if new.render else {}
        data = {"start": start, **({"fetch": request.fetch} if request.fetch else {})}
        data["pages"] = {name: page}
        draft = self.folder.job(data, self.folder.free_path("job"), request.secrets)
        first = draft.starts[0].first
        assert isinstance(first, Mission)
        with self._locks[""]:
            path = self.folder.free_path(_stem(first.url))
            job = self.folder.job(data, path, request.secrets)
            sample = self.sample_cache.of(job, name, first, start).sample
            if new.rules:
                rules = self.folder.rules(new.rules)
                form = Extractor(rules).page_type(sample.document, None, first.url).format
                page |= {"format": form, "fields": rules}
            elif proposals := infer.propose(sample):
                page |= proposals[0].page
                job = self.folder.job(deepcopy(data), path, request.secrets)
                _confirm(data, name, job, self.sample_cache)
            else:
                page |= {"format": sample.format, "fields": {}}
            self.folder.save(path, infer.to_yaml(data))
        self.secrets[path.name] = dict(request.secrets)
        return {"name": path.name, "notes": request.notes}

    def edit(self, name: str, edit: Edit) -> dict[str, Any]:
        """A job with a mistake is never saved."""
        path = self.folder.path(name)
        with self._locks[name]:
            text, page = self.folder.text(name), edit.page
            if edit.text is not None or edit.action:
                if edit.revision != revision_of(text):
                    raise Refused("changed", "The file has changed elsewhere.", status=409)
                text = text if edit.text is None else edit.text
                if edit.action:
                    text, page = self._applied(edit.action, text, path, edit)
                self._previewer(source.meaning(text, path.suffix), path, edit)
                if kind_of(text.encode()) != "job":
                    raise Refused("not_a_job", 'Write "start" and "pages" as plain keys.')
                self.folder.save(path, text)
            state: dict[str, Any] = {
                "text": text,
                "revision": revision_of(text),
                "pages": [],
                "secrets": [],
                "links": edit.links,
            }
            try:
                self._describe(state, source.meaning(text, path.suffix), path, page, edit)
            except RulecrawlError as error:
                state["error"] = described(error)
            return state

    def runnable(self, name: str) -> tuple[Any, Job]:
        path = self.folder.path(name)
        data = source.meaning(self.folder.text(name), path.suffix)
        job = self._previewer(data, path, Edit()).job
        if job.spec.handlers:
            advice = f"The studio runs no Python. Run this job with: rulecrawl run {name}"
            raise Refused("handlers", advice, name, 403)
        _require_secrets(job)
        return data, job

    def _previewer(self, data: Any, path: Path, edit: Edit) -> Previewer:
        job = self.folder.job(data, path, self.secrets[path.name])
        return Previewer(job, self.sample_cache, edit.links, edit.offline)

    def _describe(
        self, state: dict[str, Any], data: Any, path: Path, page: str | None, edit: Edit
    ) -> None:
        previewer = self._previewer(data, path, edit)
        job = previewer.job
        state["pages"], state["secrets"] = list(job.pages), job.secrets.missing()
        state["page"] = page = _chosen(job, page)
        _require_secrets(job)
        if edit.reload:
            self.sample_cache.forget(job)
        state["preview"] = previewer.described(previewer.preview(page))

    def _applied(self, action: AnyAction, text: str, path: Path, edit: Edit) -> tuple[str, str]:
        """The new text, and the page type to show."""
        before = source.meaning(text, path.suffix)
        # An alias's copies must not change together.
        after = msgspec.json.decode(msgspec.json.encode(before))
        page, editor = self._apply(action, after, path, edit.page, edit)
        added = editor.added
        if isinstance(action, PickColumn) and action.exclude:
            previewer = self._previewer(deepcopy(after), path, edit)
            _check_excluded(action, previewer.described(previewer.preview(page)))
        if isinstance(action, Propose):
            _confirm(
                after, page, self._previewer(deepcopy(after), path, edit).job, self.sample_cache
            )
        if added:
            # A link that cannot be opened is still the user's choice, and its page says why.
            with suppress(RulecrawlError):
                missions = self._previewer(deepcopy(after), path, edit).preview(page).missions
                linked = [mission.url for mission in missions if mission.page == added]
                edit.links[added] = linked.index(editor.opened) if editor.opened in linked else 0
                self._apply(Propose(onward=False), proposed := deepcopy(after), path, added, edit)
                after = proposed
        return source.rewritten(text, path.suffix, before, after), added or page

    def _apply(
        self, action: AnyAction, data: Any, path: Path, page: str | None, edit: Edit
    ) -> tuple[str, Editor]:
        previewer = self._previewer(deepcopy(data), path, edit)
        name = _chosen(previewer.job, page)
        editor = Editor(data, name, previewer)
        editor.apply(action)
        return name, editor


def _chosen(job: Job, page: str | None) -> str:
    if not job.pages:
        raise Refused("no_sample", "This job has no page type to show.")
    return page if page and page in job.pages else next(iter(job.pages))


def _confirm(data: Any, name: str, job: Job, sample_cache: SampleCache) -> None:
    """Tries a proposal on its next page. One that cannot be fetched now says nothing."""
    previewer = Previewer(job, sample_cache, {}, offline=False)
    with suppress(RulecrawlError):
        if second := previewer.next_sample(name):
            first = previewer.sample_page(name).sample
            data["pages"][name], _ = confirm_list(data["pages"][name], first, second)


def _check_excluded(pick: PickColumn, preview: dict[str, Any]) -> None:
    """The real rules have the last word on whether an exclusion worked."""
    for column in (column for column in preview["columns"] if column["name"] == pick.column):
        repeats_one_value = len(column["lit"]) == 1 < column["filled"]
        if repeats_one_value or not set(pick.exclude).isdisjoint(column["lit"]):
            raise Refused("alike", "Nothing on the page tells that value from the others.")


def _require_secrets(job: Job) -> None:
    if names := ", ".join(job.secrets.missing()):
        raise Refused("secrets", f"Enter the value of {names}.", names)


def _request_in(text: str) -> infer.StartRequest:
    if infer.is_curl(text):
        return infer.parse_curl(text)
    url = text if "://" in text else f"https://{text}"
    try:
        urls.resolve(url)
    except ValueError:
        raise Refused("address", "That is neither a web address nor a cURL command.") from None
    return infer.start_of(url)


def _stem(url: str) -> str:
    """The site's name or, where it has only an address, the first part of the path."""
    host = urls.hostname(urls.host(url)).removeprefix("www.")
    if any(character.isalpha() for character in host) and "." in host:
        return host.rpartition(".")[0]
    return urls.unescape(url.split("/")[3].partition("?")[0].partition(".")[0])
