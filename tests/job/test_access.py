"""What workers are told of a policy that grows while they are being told."""

from rulecrawl.job.job import Job


def test_an_origin_named_during_an_update_is_in_the_next(monkeypatch):
    access = Job({"start": [], "pages": {}}).access
    login_values = access.secrets.login_values

    def as_another_thread_adds():
        access.name("http://late.test")
        return login_values()

    monkeypatch.setattr(access.secrets, "login_values", as_another_thread_adds)
    first = access.update_since(None)
    assert first.version != access.version
    second = access.update_since(first)
    assert "http://late.test" in first.origins + second.origins
    assert "late.test" in first.hosts + second.hosts
