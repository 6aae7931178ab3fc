import pytest

from rulecrawl import JobError, extract
from rulecrawl.job import job_file


@pytest.fixture
def read(tmp_path):
    def written_and_read(source, name="job.yaml"):
        (tmp_path / name).write_bytes(source if isinstance(source, bytes) else source.encode())
        return job_file.read_data(tmp_path / name)

    return written_and_read


def test_values_stay_as_typed(read):
    data = read("no: [no, on, 00123, 12:30, 2027-01-02, '5', 5, -1.5, true, null]")
    assert data == {"no": ["no", "on", "00123", "12:30", "2027-01-02", "5", 5, -1.5, True, None]}


def test_aliases_and_merges(read):
    data = read("a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}")
    assert data == {"a": {"x": 1, "y": 2}, "b": {"x": 1, "y": 3}}


@pytest.mark.parametrize("name", ["job.yaml", "job.json"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_as_windows_saves_it(read, name, encoding):
    assert read('{\r\n"a": "茶"\r\n}\r\n'.encode(encoding), name) == {"a": "茶"}


LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(20))


@pytest.mark.parametrize(
    ("name", "source", "message"),
    [
        ("a.yaml", "", "the file is empty"),
        ("a.yaml", "a: 1\na: 2", 'line 2: the key "a" appears twice'),
        ("a.yaml", "a:\n\tb: 1", "line 2.*not tabs"),
        ("a.yaml", 'a: "\\d+"', "single quotes"),
        ("a.yaml", "a:\xa01\nb: 2", "plain punctuation and spaces"),
        ("a.yaml", "```yaml\na: 1\n```", "Remove the ``` lines"),
        ("a.json", "```json\n{}\n```", "Remove the ``` lines"),
        ("a.json", "", "the file is empty"),
        ("a.yaml", "a: *", "quote values"),
        ("a.yaml", "a: &a [*a]", "unknown alias"),
        ("a.yaml", "a: {{b}}", "a key must be text"),
        ("a.yaml", "a: 1\n---\nb: 2", "a second document"),
        ("a.yaml", "a: !!python/name:os.getcwd", "a job is pure data"),
        ("a.yaml", "a: 茶".encode("gbk"), "Save it as UTF-8"),
        ("a.json", '{"a": 1,\n}', "line 2, column 1"),
        ("a.json", '{"a": 1, "a": 2}', "appears twice"),
        ("a.json", '"茶"'.encode("gbk"), "Save it as UTF-8"),
        pytest.param("a.yaml", LAUGHS, "aliases repeat more than 200,000", id="aliases"),
        pytest.param(
            "a.yaml", "[" * 101 + "[1" + "]" * 102, "deeper than 100 levels", id="deep yaml"
        ),
        pytest.param("a.json", "[" * 100_000, "nested too deeply", id="deep json"),
        pytest.param("a.json", "9" * 5000, "thousands of digits", id="long number"),
    ],
)
def test_refusals(read, name, source, message):
    with pytest.raises(JobError, match=message):
        read(source, name)


def test_size_is_bounded(read, monkeypatch):
    monkeypatch.setattr("rulecrawl.job.job_file.MAX_BYTES", 1 << 20)
    with pytest.raises(JobError, match="larger than 1 MiB"):
        read("#" * (2 << 20))


def test_rules_nest_as_deep_as_the_limit_and_no_deeper():
    def nested(levels):
        return {"a": {"fields": nested(levels - 1)} if levels else "a"}

    assert "{'a': 7}" in repr(extract({"a": 7}, nested(45)))
    with pytest.raises(JobError, match="deeper than 100 levels"):
        extract({}, nested(200))
