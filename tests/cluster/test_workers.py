"""What workers on Redis may know and do, and their manners as one host sees them."""

import json
import ssl
import threading

import pytest
import trustme

from rulecrawl import Crawler
from rulecrawl.cluster.redis_server import REGISTRY, Keys
from tests.support.fleet import Fleet, free_port
from tests.support.project import Project, wait_until
from tests.support.site import Reply, page

HOOKS = """
@crawler.before_fetch
def sign(mission):
    mission.headers["X-Signed"] = "yes"

@crawler.page("page")
def count(page):
    yield {"title": "by hook", "id": 123456789012345678901}
    if "/?key" in page.url:
        crawler.add(page.url.partition("?")[0] + "added")
"""


@pytest.fixture
def project(tmp_path, fleet):
    return Project(tmp_path, redis=fleet.url)


def numbered(site, count):
    return {"url": site.url + "/{n}", "for": {"n": f"1..{count}"}}


def test_three_workers_keep_one_delay_between_them(project, fleet, serve):
    site = serve({"*": page("p")})
    for _ in range(3):
        fleet.worker()
    result = project.crawl(numbered(site, 30), fetch={"delay": 0.1})
    times = [request.time for request in site.log]
    # One late arrival shortens the next gap, so the rate is what must hold.
    assert min(later - earlier for earlier, later in zip(times, times[10:], strict=False)) > 0.9
    assert len(result.rows) == 30
    assert sum(node.pages > 0 for node in result.report.nodes) > 1


def test_per_host_holds_for_the_sum_of_all_workers(project, fleet, serve):
    site = serve({"*": Reply(page("p"), delay=0.1)})
    for _ in range(3):
        fleet.worker()
    project.crawl(numbered(site, 30), fetch={"per_host": 3, "concurrency": 2})
    assert site.most_in_flight == 3


@pytest.mark.parametrize("order", ["bfs", "dfs"])
def test_one_request_at_a_time_keeps_the_order_of_one_process(tmp_path, fleet, serve, order):
    def reply(request):
        n = int(request.path[1:] or 0)
        return page(n, *(f"/{m}" for m in (3 * n + 2, 3 * n + 1, n + 7) if m < 30))

    site = serve({"*": reply})
    fleet.worker(), fleet.worker()
    orders = []
    for name, run_options in {"a": {}, "b": {"workers": 2}, "c": {"redis": fleet.url}}.items():
        (tmp_path / name).mkdir()
        site.log.clear()
        Project(tmp_path / name, **run_options).crawl(
            site.url, fetch={"concurrency": 1}, order=order
        )
        orders.append(site.paths)
    assert orders[0] == orders[1] == orders[2]


def test_a_worker_takes_no_work_that_it_lacks_a_secret_or_a_hook_for(project, fleet, serve):
    site = serve({"*": page("by rule", "?next=1&key=s3cret-value")})
    (hooks := project.folder / "hooks.py").write_text(HOOKS)
    (edited := project.folder / "edited.py").write_text(HOOKS.replace("yes", "no"))
    project.write(site.url + "/?key=${KEY}", handlers="hooks.py")
    env = {"KEY": "s3cret-value"}
    lacking = {
        "--env KEY": fleet.worker("--handlers", hooks, env=env),
        "--handlers FILE": fleet.worker("--env", "KEY", env=env),
        "differs": fleet.worker("--env", "KEY", "--handlers", edited, env=env),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KEY", env["KEY"])
        run = project.start("run", "job.yaml", "-o", "out.jsonl")
    wait_until(lambda: all(words in worker.said() for words, worker in lacking.items()))
    assert site.log == []

    commands = []
    with fleet.client.monitor() as monitor:
        for role in ("fetch", "parse"):
            fleet.worker("--role", role, "--env", "KEY", "--handlers", hooks, env=env)
        run.communicate(timeout=60)
        fleet.client.echo("no more commands")
        while "no more commands" not in (command := monitor.next_command()["command"]):
            commands.append(command)
    query = "?next=1&key=s3cret-value"
    assert sorted(site.paths) == ["/?key=s3cret-value", f"/{query}", "/added", f"/added{query}"]
    assert {request.headers["X-Signed"] for request in site.requests} == {"yes"}
    assert {"title": "by hook", "id": 123456789012345678901} in project.lines()
    assert any("${KEY}" in command for command in commands)
    assert not any("s3cret-value" in command for command in commands)


def test_a_secret_in_a_follow_rule_is_needed_too(project, fleet, serve, monkeypatch):
    follow = {"css": "a", "headers": {"X-Key": "${KEY}"}}
    project.write(serve({}).url, {"page": {"follow": follow}})
    worker = fleet.worker()
    monkeypatch.setenv("KEY", "s3cret-value")
    with project.start("run", "job.yaml") as run:
        try:
            wait_until(lambda: "--env KEY" in worker.said())
        finally:
            run.kill()


def test_a_workers_hooks_stay_out_of_a_job_that_has_none(project, fleet, serve):
    site = serve({"/": page("home")})
    (hooks := project.folder / "hooks.py").write_text(HOOKS)
    fleet.worker("--handlers", hooks)
    assert project.crawl(site.url).rows == [{"title": "home"}]
    assert site.last("/").headers["X-Signed"] is None


@pytest.mark.parametrize(
    "keys",
    [
        {"handlers": "hooks.py"},
        {"fetch": {"verify": "ca.pem"}},
        {"start": {"url": "{a}", "for": "a.csv"}},
    ],
)
def test_a_worker_opens_no_file_that_redis_names(project, fleet, serve, keys):
    project.write(serve({}).url)
    run = project.start("run", "job.yaml")
    wait_until(lambda: fleet.client.hlen(REGISTRY))
    key = Keys.of(fleet.client.hvals(REGISTRY)[0].decode()).manifest
    manifest = json.loads(fleet.client.get(key))
    manifest["job"] |= keys
    fleet.client.set(key, json.dumps(manifest), keepttl=True)
    worker = fleet.worker()
    wait_until(lambda: "a worker opens none" in worker.said())
    run.terminate()
    run.communicate()
    assert (run.returncode, fleet.client.keys()) == (130, [])


def test_two_jobs_of_one_name_share_workers_and_do_not_collide(tmp_path, fleet, serve):
    fleet.worker()
    runs = {}
    for name in "ab":
        site = serve({"*": Reply(page(name), delay=0.02)})
        (tmp_path / name).mkdir()
        project = Project(tmp_path / name, redis=fleet.url)
        project.write(numbered(site, 60))
        runs[name] = project, project.start("run", "job.yaml", "-o", "out.jsonl")
    for name, (project, run) in runs.items():
        run.communicate(timeout=60)
        assert project.lines() == [{"title": name}] * 60


def test_a_password_and_tls_for_redis_and_a_ca_file_for_the_site(has_redis, tmp_path, serve):
    authority, port = trustme.CA(), free_port()
    certificate = authority.issue_cert("127.0.0.1")
    authority.cert_pem.write_to_path(ca := tmp_path / "ca.pem")
    certificate.private_key_and_cert_chain_pem.write_to_path(own := tmp_path / "own.pem")
    certificate.configure_cert(context := ssl.create_default_context(ssl.Purpose.CLIENT_AUTH))
    site = serve({"/": page("secure")}, tls=context)
    tls = ["--tls-port", port, "--tls-cert-file", own, "--tls-key-file", own]
    with Fleet(tmp_path / "fleet", *tls, "--tls-auth-clients", "no", password="pa55word") as fleet:
        url = f"rediss://:pa55word@127.0.0.1:{port}?ssl_ca_certs={ca}"
        project = Project(tmp_path)
        project.write(site.url, fetch={"verify": "ca.pem"})
        for wrong in (url.replace("word", "worm"), url.partition("?")[0]):
            refused = project.cli("run", "job.yaml", "--redis", wrong)
            assert (refused.returncode, "cannot be used" in refused.stderr) == (1, True)
            assert "pa55" not in refused.stderr

        bare = url.replace(":pa55word@", "")
        worker = fleet.worker(url=bare, env={"RULECRAWL_REDIS_PASSWORD": "pa55word"})
        run = project.cli("run", "job.yaml", "--redis", url, "-o", "out.jsonl")
        assert (run.returncode, project.lines()) == (0, [{"title": "secure"}])
        assert ("pa55" in run.stderr + worker.said(), project.files_with("pa55word")) == (False, [])


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["run", "job.yaml", "--redis", "localhost"], 2, "Redis URL is not valid"),
        (["run", "job.yaml", "--redis", "redis://:a/b@127.0.0.1"], 2, "escaped"),
        (["run", "job.yaml", "--redis", "redis://127.0.0.1", "--workers", "2"], 2, "not both"),
        (["worker", "redis://127.0.0.1:{port}"], 1, "cannot be used"),
        (["worker", "redis://127.0.0.1:{port}", "--env", "UNSET_NAME"], 2, "UNSET_NAME is not set"),
        (["add", "job.yaml", "http://127.0.0.1/", "--page", "pages"], 2, 'Did you mean "page"'),
    ],
)
def test_mistakes_are_named(tmp_path, arguments, status, words):
    project = Project(tmp_path)
    project.write("http://127.0.0.1/")
    result = project.cli(*(argument.format(port=free_port()) for argument in arguments))
    assert (result.returncode, words in result.stderr) == (status, True), result.stderr


def test_a_crawl_that_is_kept_open_takes_missions_from_other_processes(project, fleet, serve):
    site = serve({"*": lambda request: page(request.path)})
    project.write(site.url)
    fleet.worker()
    project.cli("add", "job.yaml", f"{site.url}/before")
    run = project.start("run", "job.yaml", "--keep-open", "-o", "out.jsonl")
    wait_until(lambda: len(site.paths) == 2)
    Crawler.from_file(project.job).submit(f"{site.url}/python", site.url)
    wait_until(lambda: len(site.paths) == 3)
    assert run.poll() is None
    project.cli("add", "job.yaml", f"{site.url}/last", "--last")
    run.communicate(timeout=60)
    titles = sorted(row["title"] for row in project.lines())
    assert (run.returncode, titles) == (0, ["/", "/before", "/last", "/python"])


def test_forks_run_a_scripts_own_hooks_and_may_begin_with_no_start(serve):
    site = serve({"*": lambda request: page(request.path)})
    crawler = Crawler(fetch={"delay": 0})

    @crawler.page("page")
    def read(page):
        yield {"title": page.css("h1")}
        crawler.add(f"{site.url}/added")

    threading.Timer(0.3, lambda: crawler.submit(site.url, last=True)).start()
    assert crawler.run(workers=2, keep_open=True).exit_status == 0
    assert [row["title"] for row in crawler.records()] == ["/", "/added"]


def test_a_fetch_worker_reads_the_image_that_a_parse_workers_hook_wants(project, fleet, serve):
    site = serve({"/": Reply(b"\x89PNG" + b"0" * 96, type="image/png")})
    hook = '@crawler.page("page")\ndef size(page):\n    yield {"size": len(page.body)}\n'
    (hooks := project.folder / "hooks.py").write_text(hook)
    project.write(site.url, {"page": None}, handlers="hooks.py")
    for role in ("fetch", "parse"):
        fleet.worker("--role", role, "--handlers", hooks)
    project.cli("run", "job.yaml", "-o", "out.jsonl")
    assert [row["size"] for row in project.lines()] == [100]
