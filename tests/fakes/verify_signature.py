"""Prints whether botocore computes the same signature, for each request in requests.jsonl."""

import json
import re
from pathlib import Path

from botocore.auth import S3SigV4Auth, SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

for line in Path("requests.jsonl").read_text().splitlines():
    sent = json.loads(line)
    method, path = sent["line"].split(" ")
    service, names = re.search(r"/(\w+)/aws4_request, SignedHeaders=([^,]+)", sent["auth"]).groups()
    headers = {name: sent["headers"][name] for name in names.split(";")}
    request = AWSRequest(method, f"http://{headers['host']}{path}", headers, sent["body"])
    request.context["timestamp"] = headers["x-amz-date"]
    signer_type = S3SigV4Auth if service == "s3" else SigV4Auth
    signer = signer_type(Credentials("test-key", "aws-s3cr3t"), service, "eu-west-1")
    signature = signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request)
    print(sent["auth"].endswith(signature))
