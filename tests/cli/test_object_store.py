"""s3://, against a server of moto's on this machine, through Arrow C++ and through pyarrow."""

import io
import sys
import threading
import uuid
from pathlib import Path

import boto3
import numpy as np
import pandas as pd
import pytest
from moto.server import create_backend_app
from werkzeug.serving import WSGIRequestHandler, make_server

KEY, SECRET = "DUMMYKEYOFTHETESTS", "dummy-secret-of-the-tests"
# The program as the wheel has it.
WITH_PYARROW = (
    "import sys; from batchbayes import _core; _core.prefer_pyarrow(True);"
    "sys.exit(_core.run_program([word.encode() for word in sys.argv[1:]]))"
)


class Quiet(WSGIRequestHandler):
    def log(self, *arguments):
        pass


class Server:
    """`fault(method, url)` may give a status to answer with, in place of the real answer."""

    def __init__(self):
        self.fault = lambda method, url: None
        self._moto = create_backend_app("s3")
        self.http = make_server("127.0.0.1", 0, self._answer, threaded=True, request_handler=Quiet)
        self.endpoint = f"http://127.0.0.1:{self.http.port}"

    def _answer(self, request, start):
        url = f"{request['PATH_INFO']}?{request['QUERY_STRING']}"
        if (status := self.fault(request["REQUEST_METHOD"], url)) is None:
            return self._moto(request, start)
        request["wsgi.input"].read(int(request.get("CONTENT_LENGTH") or 0))
        start(status, [("Content-Type", "application/xml")])
        code = "AccessDenied" if "403" in status else "InternalError"
        return [f"<Error><Code>{code}</Code><Message>No to {KEY}</Message></Error>".encode()]


@pytest.fixture(scope="module")
def server():
    server = Server()
    threading.Thread(target=server.http.serve_forever, daemon=True).start()
    yield server
    server.http.shutdown()


class Bucket:
    def __init__(self, server):
        self.name = f"b{uuid.uuid4().hex}"
        self.url = f"s3://{self.name}"
        self.client = boto3.Session().client("s3", endpoint_url=server.endpoint)
        self.client.create_bucket(Bucket=self.name)

    def put(self, file, key=None):
        self.client.put_object(Bucket=self.name, Key=key or file, Body=Path(file).read_bytes())

    def get(self, key):
        return self.client.get_object(Bucket=self.name, Key=key)["Body"].read()

    def names(self, prefix=""):
        found = self.client.list_objects_v2(Bucket=self.name, Prefix=prefix).get("Contents", [])
        return [one["Key"] for one in found if not one["Key"].endswith("/")]

    def table(self, prefix):
        parts = [key for key in self.names(prefix) if key.endswith(".parquet")]
        return pd.concat([pd.read_parquet(io.BytesIO(self.get(key))) for key in parts])


@pytest.fixture(params=["Arrow C++", "pyarrow"])
def bucket(request, server, program, monkeypatch):
    settings = {
        "AWS_ENDPOINT_URL": server.endpoint,
        "AWS_ENDPOINT_URL_S3": server.endpoint,
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": "/dev/null",
        "AWS_SHARED_CREDENTIALS_FILE": "/dev/null",
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    if request.param == "pyarrow":
        program.launcher = [sys.executable, "-c", WITH_PYARROW]
    yield Bucket(server)
    server.fault = lambda method, url: None


def test_a_lake_is_fitted_and_scored_where_it_lies(program, rows, bucket):
    rows[:50].to_parquet("0.parquet")
    rows[50:100].to_csv("1.csv.gz", index=False)
    rows[100:].to_json("2.jsonl", orient="records", lines=True)
    for day, file in enumerate(["0.parquet", "1.csv.gz", "2.jsonl"]):
        bucket.put(file, f"lake/day=a b%2F{day}/{file}")
    url = bucket.url
    program.quiet(f"fit {url}/lake --model lda --label y -o {url}/m")
    job = f"predict {url}/m {url}/lake/ --summary {url}/s.json -o {url}/o/"
    program.quiet(f"{job} --partition-by day")
    assert "o/day=a b%2F1/part-000001-00000000-0.parquet" in bucket.names()
    program.quiet(f"{job} --proba --overwrite")
    assert not any("day=" in key or "_next" in key for key in bucket.names("o/"))
    program.launcher = []
    np.testing.assert_allclose(
        bucket.table("o/"), program.table("predict m t.csv --proba"), atol=1e-9
    )
    assert b'"rows": 150' in bucket.get("s.json")
    assert not any(
        SECRET.encode() in bucket.get(k) or KEY.encode() in bucket.get(k) for k in bucket.names()
    )


@pytest.fixture
def large(program, rows, bucket):
    """Too large to be fetched or sent in one request."""
    values = np.random.default_rng(0).normal(rows[list("abcd")].mean(), 0.5, (400_000, 4))
    table = pd.DataFrame(values, columns=list("abcd")).assign(id=range(len(values)))
    table.to_parquet("u.parquet", row_group_size=100_000)
    bucket.put("u.parquet")
    return table


@pytest.mark.parametrize("failing", ["PUT", "GET"])
def test_a_store_that_fails_in_mid_job(program, server, bucket, large, failing):
    job = f"predict m {bucket.url}/u.parquet --keep id --part-rows 50000 -o {bucket.url}/o/"
    job += " --batch-rows 10000"
    begun = []

    def fault(method, url):
        if "00000001.parquet" in url and method == "PUT":
            begun.append(url)
        is_late = begun and "00000001.parquet" not in url
        return "403 Forbidden" if is_late and method == failing else None

    server.fault = fault
    problem = program.run(job, status=1).stderr
    assert "ACCESS_DENIED" in problem and bucket.url in problem and "damaged" not in problem
    assert KEY not in problem and "Traceback" not in problem
    server.fault = lambda method, url: None
    assert "o/_SUCCESS" not in bucket.names()

    assert "parts" in program.quiet(f"{job} --resume --shard 1/2").stderr
    program.quiet(f"{job} --resume --shard 0/2")
    assert "o/_SUCCESS" in bucket.names()
    assert list(bucket.table("o/").id) == list(large.id)


def test_an_upload_is_retried_and_appears_whole_or_not_at_all(program, server, bucket, large):
    job = f"predict m u.parquet --keep-all --proba -o {bucket.url}/o.parquet"
    server.fault = lambda method, url: "403 Forbidden" if "partNumber=2" in url else None
    program.run(job, status=1)
    assert bucket.names("o.") == []
    faults = ["500 Internal Server Error"] * 2
    server.fault = lambda method, url: faults.pop() if faults and method == "PUT" else None
    program.quiet(job)
    assert not faults
    assert bucket.table("o.")[list(large)].equals(large)


@pytest.mark.parametrize("bucket", ["Arrow C++"], indirect=True)
def test_wrong_urls(program, rows, bucket):
    program.fails(f"predict m {bucket.url}/nothing.csv", "nothing.csv", "cannot open")
    program.fails("fit t.csv --model lda --label y -o s3://no-such-bucket/m", "no bucket")
    for url in (
        f"s3://{KEY}:{SECRET}@b/t.csv",
        f"s3://b/t.csv?secret_key={SECRET}",
        f"gs://{SECRET}@b/t",
    ):
        assert SECRET not in program.run(f"predict m {url}", status=2).stderr


def test_only_a_lack_of_rights_hides_the_log_of_a_table(program, rows, bucket, server):
    rows.to_parquet("0.parquet")
    bucket.put("0.parquet", "table/day=1/0.parquet")
    job = f"fit {bucket.url}/table/day=1/ --model lda --label y -o m"
    server.fault = lambda method, url: "403 Forbidden" if "_delta_log" in url else None
    program.run(job)
    server.fault = lambda method, url: "400 Bad Request" if "_delta_log" in url else None
    program.fails(job, "_delta_log")
