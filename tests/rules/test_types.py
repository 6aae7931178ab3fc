from rulecrawl.job.job import Job
from rulecrawl.rules.ruleset import Rules


def test_a_table_knows_the_columns_that_hold_one_declared_type():
    def typed(kind, **options):
        return {"css": "b", "type": kind, **options}

    fields = {
        "id": typed("int"),
        "agreed": [typed("date"), typed("date")],
        "zero": typed("number", default=0),
        "untyped": "b",
        "disputed": [typed("int"), "i"],
        "worded": typed("int", default="none"),
        "many": typed("int", many=True),
        "joined": typed("int", join=","),
        "file": typed("url", download=True),
        "nested": {"each": "li", "fields": {"inner": typed("int")}},
        "flat": {"each": "li", "flatten": True, "fields": {"sold": typed("bool")}},
        "bids": {"each": "li", "table": "bids", "fields": {"at": typed("datetime")}},
    }
    job = Job({"start": [], "pages": {"lots": {"key": "id", "fields": fields}}})
    tables = Rules(job).tables
    declared = {"id": "int", "agreed": "date", "zero": "number", "sold": "bool", "file": "path"}
    assert tables["lots"].types == declared
    assert tables["bids"].types == {"id": "int", "at": "datetime"}
