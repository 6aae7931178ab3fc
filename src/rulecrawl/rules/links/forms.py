"""This module turns an HTML form into the mission that a browser would send for it."""

import re
from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from rulecrawl.document import charsets
from rulecrawl.document.html import markup
from rulecrawl.document.html.markup import Element, Node
from rulecrawl.job.secrets import literal, map_text
from rulecrawl.model import bodies, urls
from rulecrawl.model.mission import Mission
from rulecrawl.model.reasons import Fail, Reason, Retry
from rulecrawl.rules.parse_context import ParseContext

_BUTTONS = "input[type=submit i], input[type=image i], button:not([type=button i], [type=reset i])"
_ESCAPED_REFERENCE = re.compile(r"%24%24|%24%7B(\w+)%7D")


def find_form(selector: str, node: Any) -> Element | None:
    """The selector may name the form, something that holds it, or the button to press."""
    if not isinstance(node, Node):
        return None
    found = node if selector == "." else node.select_one(selector)
    if not isinstance(found, Element):
        return None
    return found if found.closest("form") else found.select_one("form")


def submit_own(page: ParseContext) -> Mission:
    """The second step of a mission that was sent to fetch its form. Raises ControlException."""
    mission = page.lease.mission
    page.root = page.document.html()
    form = find_form(mission.form or "", page.root)
    if form is None:
        raise Retry(f'it has no form "{mission.form}"', Reason.UNEXPECTED)
    try:
        return submit(form, mission, page)
    except ValueError:
        raise Fail("the form's action is no valid URL", Reason.BAD_REQUEST) from None


def submit(found: Element, mission: Mission, page: ParseContext, *, press: bool = True) -> Mission:
    """`mission` gives the headers, carry and overriding `data`. Raises ValueError."""
    form = found.closest("form") or found
    controls = _controls(form)
    overrides: Mapping[str, Any] = mission.data if isinstance(mission.data, dict) else {}
    buttons = [button for button in controls.select(_BUTTONS) if button.attr("disabled") is None]
    # A postback is sent by a script, and the server would act on a pressed button instead.
    is_chosen = any(b.attr("name") in overrides for b in buttons) or "__EVENTTARGET" in overrides
    button = (
        found if found in buttons else buttons[0] if press and buttons and not is_chosen else None
    )

    fields: dict[str, Any] = {}
    for name, value in [*controls.form_data(), *_pressed(button)]:
        fields.setdefault(name, []).append(value.replace("\n", "\r\n"))
    fields = map_text(fields, literal) if mission.references else fields
    data = {
        name: value[0] if isinstance(value, list) and len(value) == 1 else value
        for name, value in (fields | dict(overrides)).items()
        if value is not None
    }

    def setting(name: str) -> str:
        return (button and button.attr(f"form{name}")) or form.attr(name) or ""

    accepted = charsets.encoding_named((form.attr("accept-charset") or "").partition(" ")[0])
    encoding = page.encoding_for_requests(accepted)
    action = setting("action").strip()
    url = urls.resolve(action, page.base, encoding) if action else page.response.url
    url = literal(url) if mission.references else url
    if setting("method").lower() != "post":
        query = bodies.encode_form(data, encoding)
        if mission.references:
            query = _ESCAPED_REFERENCE.sub(lambda m: f"${{{m[1]}}}" if m[1] else "%24", query)
        url = f"{url.partition('?')[0]}?{query}"
        return replace(mission, url=url, method="GET", data=None, form=None, encoding="utf-8")
    headers = mission.headers
    if setting("enctype").lower() == bodies.MULTIPART:
        headers = {**headers, "Content-Type": bodies.MULTIPART}
    return replace(
        mission, url=url, method="POST", data=data, headers=headers, form=None, encoding=encoding
    )


def _controls(form: Element) -> Element:
    """A form written between table rows is parsed as empty, yet owns the controls after it."""
    table = form.closest("table")
    if table is None or markup.has_elements(form):
        return form
    after = table.select("form, input, select, textarea, button")
    after = after[after.index(form) + 1 :]
    count = next((at for at, element in enumerate(after) if element.tag == "form"), len(after))
    copy = markup.parse_fragment(f"<form>{''.join(element.html for element in after[:count])}")
    return copy.select_one("form") or form


def _pressed(button: Element | None) -> list[tuple[str, str]]:
    name = button and button.attr("name")
    if button is None or not name:
        return []
    if (button.attr("type") or "").lower() == "image":
        return [(f"{name}.x", "0"), (f"{name}.y", "0")]
    return [(name, button.attr("value") or "")]
