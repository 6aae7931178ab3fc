"""One URL that gives a project for each signed POST, and status 400 for those withdrawn."""

from hashlib import sha256
from urllib.parse import parse_qsl

from examples.server import Reply, Request, as_json

FIELDS = ["水利", "交通", "能源", "教育", "医疗"]
PROJECTS = {
    number: {"id": number, "name": f"{FIELDS[number % 5]}项目{number}号", "budget": number * 1250}
    for number in range(1, 501)
    if number % 40
}


def answer(request: Request) -> Reply | None:
    if (request.method, request.path) != ("POST", "/api/project"):
        return None
    form = dict(parse_qsl(request.body.decode()))
    signed = f"id={form.get('id')}&time={form.get('time')}"
    if "time" not in form or request.headers["X-Signature"] != sha256(signed.encode()).hexdigest():
        return as_json({"error": "bad signature"}, 403)
    if project := PROJECTS.get(int(form["id"])):
        return as_json({"project": project})
    return as_json({"error": "项目已撤回"}, 400)
