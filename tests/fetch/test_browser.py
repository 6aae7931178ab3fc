"""`render`, in a real Chromium. A launch is costly, so one crawl serves many checks."""

import json
import os
import re
import select
import signal
import socket
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest
import yaml

from rulecrawl.cli import main
from rulecrawl.fetch.cookies import site_of
from rulecrawl.model.errors import JobError
from tests.support.project import wait_until
from tests.support.site import Reply, in_turn, page, redirect

pytestmark = pytest.mark.usefixtures("quick_retries")

ADD = "const add = text => document.body.insertAdjacentHTML('beforeend', `<h1>${text}</h1>`);"
SCRIPT = "text/javascript"


def scripted(script, body=""):
    return f"<!doctype html><body>{body}<script>{ADD}(async () => {{{script}}})()</script>"


def rendered(render=True, **keys):
    return {"each": "h1", "fields": {"title": "."}, "table": "titles", "render": render, **keys}


def starts(site, *names):
    return [{"url": f"{site.url}/{name}", "page": name} for name in names]


def test_scripts_requests_and_frames(serve, crawl, monkeypatch):
    script = """
        add((await (await fetch('/api', {method: 'POST', body: '{"q":"北京"}',
            headers: {'Content-Type': 'application/json', 'X-Token': 't'}})).json()).echo.q);
        await fetch('/bytes', {method: 'PUT', body: new Uint8Array([255, 0, 128])});
        add('head ' + (await fetch('/moved', {method: 'HEAD'})).status);
        add(await (await fetch('/moved')).text());
        const xhr = new XMLHttpRequest();
        xhr.open('POST', '/form', false);
        xhr.send(new URLSearchParams({a: '1'}));
        add(xhr.responseText);
        alert('no matter'); open('/popup');
        add(document.querySelector('img').getAttribute('src'));
    """
    body = """<script>onmessage = event => add(event.data)</script><script src=/a.js></script>
        <img src=/p.jpg onerror="this.src='/broken.png'"><iframe src=/old-frame></iframe>"""
    site = serve({
        "/": scripted(script, body),
        "/a.js": Reply("document.write('<h1>written</h1>')", type=SCRIPT),
        "/api": lambda request: {"echo": request.json},
        "/bytes": "",
        "/moved": redirect("/text"),
        "/text": "followed",
        "/form": lambda request: f"form {request.form['a']}",
        "/old-frame": redirect("/in/frame"),
        "/in/frame": scripted("parent.postMessage(await (await fetch('data')).text())"),
        "/in/data": "framed",
        "/polls": scripted("add('polls'); setInterval(() => fetch('/text?' + Date.now()), 100)"),
        "/clock": scripted("add('clock'); setInterval(() => document.title = Date.now(), 50)"),
    })  # fmt: skip
    handler = site.RequestHandlerClass
    monkeypatch.setattr(handler, "do_HEAD", handler.do_GET, raising=False)
    urls = [site.url, f"{site.url}/polls", f"{site.url}/clock"]
    result = crawl(urls, {"page": rendered()}, fetch={"retries": 0})
    assert result.report.failures == []
    assert result.titles == [
        *("/p.jpg", "clock", "followed", "form 1", "framed", "head 200", "polls", "written", "北京")
    ]
    assert (site.last("/api").headers["X-Token"], site.last("/bytes").body) == ("t", b"\xff\0\x80")
    assert {"/p.jpg", "/popup"}.isdisjoint(site.paths)
    assert (site.paths.count("/"), site.paths.count("/in/frame")) == (1, 1)


def test_waiting_scrolling_and_clicking(serve, crawl):
    more = """let n = 0; const more = async name => {
        const items = await (await fetch(`/items?name=${name}&n=${n++}`)).json();
        const tall = items.map(item => `<h1 style="height:2000px">${item}</h1>`).join('');
        list.insertAdjacentHTML('beforeend', tall);
        return items.length; };"""
    at_end = "const atEnd = e => e.scrollTop + e.clientHeight > e.scrollHeight - 5;"
    window = "onscroll = () => atEnd(document.documentElement) && more('%s'); more('%s')"
    pane = "list.onscroll = () => atEnd(list) && more('pane'); more('pane')"
    button = "go.onclick = () => setTimeout(async () => await more('click') || go.remove(), 400)"
    plain, box = "<div id=list></div>", "<div id=list style='height:300px;overflow:auto'></div>"

    def items(request):
        name, number = request.query["name"], int(request.query["n"])
        return [f"{name}{number}"] if number < 3 or name == "twice" else []

    site = serve({
        "/late": scripted("setTimeout(() => add('<b>late</b>'), 1200)"),
        "/scroll": scripted(more + at_end + window % ("scroll", "scroll"), plain),
        "/twice": scripted(more + at_end + window % ("twice", "twice"), plain),
        "/pane": scripted(more + at_end + pane, box),
        "/click": scripted(more + button, f"{plain}<button id=go>more</button>"),
        "/link": page("link", "/late"),
        "/items": items,
    })  # fmt: skip
    pages = {
        "late": rendered({"wait_for": "h1 b"}),
        "scroll": rendered({"scroll": True}),
        "twice": rendered({"scroll": 2}),
        "pane": rendered({"scroll": True}),
        "click": rendered({"click": "#go"}),
        "link": rendered({"click": "a"}),
    }
    result = crawl(starts(site, *pages), pages, fetch={"retries": 0})
    listed = [f"{name}{n}" for name in ("click", "pane", "scroll", "twice") for n in range(3)]
    assert result.titles == sorted([*listed, "late"])
    assert ["use paginate" in cause.detail for cause in result.report.failures] == [True]


def test_gbk_navigation_and_replay(serve, project, capsys, monkeypatch):
    chinese = scripted("add('朱镕基' + '\\u{1F600}')", "<a href='/s?c=北京'>x</a>")
    site = serve({
        "/": scripted("location.replace('/form')", "<h1>never</h1>"),
        "/form": scripted("f.submit()", "<form id=f method=post action=gbk><input name=k value=v>"),
        "/gbk": lambda request: request.form == {"k": "v"} and redirect("/last"),
        "/last": Reply(chinese.encode("gbk"), type="text/html"),
        "/s?c=%B1%B1%BE%A9": scripted("add('found')"),
    })  # fmt: skip
    pages = {"page": rendered(follow={"css": "a", "within": "page"})}
    assert project.crawl(site.url, pages, fetch={"encoding": "gbk"}).titles == ["found", "朱镕基😀"]

    assert main(["extract", str(project.job), f"{site.url}/last"]) == 0
    assert json.loads(capsys.readouterr().out) == {"title": "朱镕基😀"}

    site.log.clear()
    monkeypatch.setenv("RULECRAWL_BROWSER", "/no/browser")
    assert project.cli("replay", "job.yaml", "-o", "out.jsonl").returncode == 0
    assert (project.lines(), site.log) == ([{"title": "朱镕基😀"}, {"title": "found"}], [])


def test_cookies_go_both_ways(serve, crawl):
    script = """
        add('before ' + document.cookie.split('; ').sort().join());
        document.cookie = 'seen=changed; path=/';
        await fetch('/api');
        add('after ' + document.cookie.includes('xsrf=4'));
    """

    def challenge(request):
        if "proof=ok" in request.headers["Cookie"]:
            return page("passed", "/end")
        return scripted("document.cookie = 'proof=ok; path=/'; location.reload()")

    set_cookies = [("Set-Cookie", "seen=1"), ("Set-Cookie", "hidden=2; HttpOnly")]
    site = serve({
        "/": Reply(page("home", "/app"), headers=set_cookies),
        "/app": Reply(scripted(script, "<a href=/gate>x</a>"), headers={"Set-Cookie": "own=3"}),
        "/api": Reply(headers={"Set-Cookie": "xsrf=4"}),
        "/gate": challenge,
        "/end": page("end"),
    })  # fmt: skip
    follow = {"css": "a", "within": "page"}
    pages = {
        "plain": rendered(False, follow=follow, match="/end"),
        "app": rendered(follow=follow, match="/app|/gate"),
    }
    result = crawl(site.url, pages, fetch={"cookies": {"job": "0"}})
    assert result.titles == ["after true", "before own=3,seen=1", "end", "home", "passed"]
    expected = {"job=0", "seen=changed", "hidden=2", "own=3"}
    assert sorted(site.last("/api").headers["Cookie"].split("; ")) == sorted(expected)
    assert set(site.last("/end").headers["Cookie"].split("; ")) == {*expected, "xsrf=4", "proof=ok"}


def test_a_page_that_hangs_or_crashes_fails_alone(serve, crawl, monkeypatch):
    monkeypatch.setattr("rulecrawl.fetch.browser.chromium.SCRIPT_MEGABYTES", 32)
    site = serve({
        "/hangs": scripted("while (true);"),
        "/crashes": scripted("const all = []; while (true) all.push(new Array(1e5).fill(0.5))"),
        "/never": page("never"),
        "/fine": scripted("add('fine')"),
    })  # fmt: skip
    pages = {name: rendered() for name in ("hangs", "crashes", "fine")}
    pages["never"] = rendered({"wait_for": ".absent"})
    result = crawl(starts(site, *pages), pages, fetch={"retries": 0, "timeout": 8})
    assert (result.titles, result.causes) == (["fine"], {"browser": 3})


def test_the_browsers_requests_are_polite_one_at_a_time(serve, crawl):
    script = """const got = await Promise.allSettled(['/1', '/2', '/3', '/secret', '/big', '/flaky']
        .map(async path => (await fetch(path)).text()));
        add(got.map(result => result.value).join())"""
    site = serve({
        "/robots.txt": "User-agent: *\nDisallow: /secret",
        "/page": scripted(script, "<script src=/a.js></script>"),
        "/a.js": Reply("", type=SCRIPT),
        "/big": "a" * 20_000,
        "/flaky": in_turn(500, "f"),
        "*": lambda request: Reply(request.path[1:], delay=0.02),
    })  # fmt: skip
    fetch = {"concurrency": 1, "per_host": 1, "delay": 0.1, "max_size": 10_000}
    result = crawl(f"{site.url}/page", {"page": rendered()}, fetch=fetch)
    assert result.titles == ["1,2,3,,,f"]
    assert result.problems == {("not_loaded", "robots"): 1, ("not_loaded", "too_large"): 1}
    assert (site.most_in_flight, "/secret" in site.paths) == (1, False)
    assert (site.paths.count("/page"), site.paths.count("/a.js")) == (2, 1)
    gaps = sorted(b.time - a.time for a, b in pairwise(site.requests))
    assert gaps[len(gaps) // 2] > 0.08


def test_the_browser_has_no_network_of_its_own(serve, crawl):
    with (
        socket.create_server(("127.0.0.2", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
    ):
        udp.bind(tcp.getsockname())
        inside = f"127.0.0.2:{tcp.getsockname()[1]}"
        calls = f"fetch('http://{inside}/').catch(() => 0); new WebSocket('ws://{inside}/');"
        script = f"""{calls}
            navigator.sendBeacon('http://{inside}/', 'x');
            fetch('http://{inside}/', {{keepalive: true, mode: 'no-cors'}}).catch(() => 0);
            fetch('/bounce').catch(() => 0);
            new EventSource('http://{inside}/');
            new Worker('/worker.js'); new SharedWorker('/worker.js');
            navigator.serviceWorker.register('/worker.js');
            new WebTransport('https://{inside}/').ready.catch(() => 0);
            open('http://{inside}/');
            const fresh = document.body.appendChild(document.createElement('iframe')).contentWindow;
            for (const realm of [window, fresh])
                if (realm.RTCPeerConnection || realm.webkitRTCPeerConnection) add('WebRTC');
            setTimeout(() => add('<b>tried</b>'), 1500);"""
        hints = ("prefetch", "preconnect", "prerender", "stylesheet", "icon", "modulepreload")
        body = "".join(f"<link rel={hint} href=http://{inside}/{hint}>" for hint in hints)
        for tag in ("img", "iframe", "script", "video", "embed"):
            body += f"<{tag} src=http://{inside}/></{tag}>"
        rules = {kind: [{"urls": [f"http://{inside}/"]}] for kind in ("prefetch", "prerender")}
        body += f"<script type=speculationrules>{json.dumps(rules)}</script>"
        site = serve({
            "/": scripted(script, body),
            "/worker.js": Reply(calls, type=SCRIPT),
            "/bounce": redirect(f"http://{inside}/"),
        })  # fmt: skip
        result = crawl(site.url, {"page": rendered({"wait_for": "b"})}, fetch={"retries": 0})
        assert result.titles == ["tried"]
        assert result.problems["not_loaded", "private_address"] >= 3
        assert select.select([tcp, udp], [], [], 0)[0] == []


def test_a_strangers_frame_gets_no_credentials_and_reads_nothing(serve, crawl):
    site = serve({"/own": "own", "/private": "private"})
    script = f"""const read = url => fetch(url).then(reply => reply.text(), () => 'refused');
        parent.postMessage(await read('{site.url}/private') + ' ' + await read('/bounce'), '*')"""
    stranger = serve({"/": scripted(script), "/bounce": redirect(f"{site.url}/private")})
    frame = f"<iframe src={stranger.url}/></iframe>"
    home = scripted("onmessage = event => add(event.data); fetch('/own')", frame)
    site.pages["/"] = Reply(home, headers={"Set-Cookie": "session=1"})
    pages = {"page": rendered({"wait_for": "h1"})}
    assert crawl(site.url, pages, fetch={"headers": {"X-Key": "k"}}).titles == ["refused refused"]
    assert site.last("/own").headers["X-Key"] == "k"
    others = [r for r in site.requests if r.path == "/private"] + stranger.requests
    assert [r.headers["X-Key"] for r in others] == [None] * 4
    assert [r.headers["Cookie"] for r in others[:2]] == [None] * 2


def marked(mark):
    """The live processes whose environment or command line has this folder in it."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            text = (process / "environ").read_bytes() + (process / "cmdline").read_bytes()
        except OSError:
            continue
        if bytes(mark) in text:
            found.append(int(process.name))
    return found


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_stopping_leaves_no_browser(serve, project, tmp_path_factory, how):
    site = serve({"/": scripted("fetch('/running')")})
    project.write(site.url, {"page": rendered({"wait_for": ".absent"})})
    mark = tmp_path_factory.mktemp("t")
    with subprocess.Popen(
        project.command("run", project.job),
        env=os.environ | {"TMPDIR": str(mark)},
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as run:
        wait_until(lambda: "/running" in site.paths or run.poll(), 60)
        assert len(marked(mark)) > 3
        # A terminal sends Ctrl-C to the whole group.
        (os.killpg if how == signal.SIGINT else os.kill)(run.pid, how)
        message = run.stderr.read()
    if how == signal.SIGINT:
        assert (run.returncode, "nothing lost" in message) == (130, True), message
        assert not re.search("Traceback|Error|never retrieved", message)
    wait_until(lambda: not marked(mark), 60)


def test_a_browser_that_dies_is_started_again(serve, crawl, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(mark := tmp_path_factory.mktemp("t")))
    killed = []

    def data(request):
        for pid in [] if killed else marked(mark):
            command = Path(f"/proc/{pid}/cmdline").read_bytes()
            if b"--remote-debugging-pipe" in command and b"--type=" not in command:
                os.kill(pid, signal.SIGKILL)
                killed.append(pid)
                break
        return "back"

    site = serve({"/": scripted("add(await (await fetch('/data')).text())"), "/data": data})
    assert crawl(site.url, {"page": rendered()}).titles == ["back"]
    assert (len(killed), site.paths.count("/")) == (1, 2)


def test_a_site_is_a_registered_domain():
    hosts = ["api.tea.com.cn", "www.tea.com.cn:8080", "a.github.io", "127.0.0.2", "localhost"]
    expected = ["tea.com.cn", "tea.com.cn", "a.github.io", "127.0.0.2", "localhost"]
    assert [site_of(f"http://{host}/") for host in hosts] == expected


def test_only_page_types_that_ask_need_a_browser(serve, project):
    site = serve({"/": page("home")})
    pages = {"plain": rendered(False), "app": rendered(match="/app")}
    env = {"RULECRAWL_BROWSER": "/no/browser"}
    project.write(site.url, pages)
    assert project.cli("run", "job.yaml", env=env).returncode == 0

    project.write({"url": site.url, "page": "app"}, pages)
    failed = project.cli("run", "job.yaml", env=env)
    assert (failed.returncode, "Traceback" in failed.stderr) == (1, False)
    assert "Chromium would not start" in failed.stderr


def test_a_missing_extra_is_named(crawl, monkeypatch):
    monkeypatch.setitem(sys.modules, "playwright", None)
    with pytest.raises(JobError, match=r"pip install '\.\[render\]'"):
        crawl("http://127.0.0.1/", {"page": rendered()})


def test_the_manuals_example(serve, crawl):
    text = (Path(__file__).parents[2] / "docs/rendering.md").read_text("utf-8")
    job = yaml.safe_load(re.findall(r"```yaml\n(.*?)```", text, re.DOTALL)[0])
    script = """const add = name => shelf.innerHTML += `<li class=tea><h3>${name}</h3>`;
        add('Longjing'); more.onclick = () => { add('Keemun'); more.remove() }"""
    shop = f"<ul id=shelf></ul><button id=more class=more>More</button><script>{script}</script>"
    rows = crawl(serve({"/": shop}).url, job["pages"]).rows
    assert rows == [{"name": "Longjing"}, {"name": "Keemun"}]
