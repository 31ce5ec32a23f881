"""FSx for Lustre as AWS's service model describes it. Usage: fsx.py PORT

botocore checks each request's signature, and the shape of each request and reply. A change takes two calls to
finish, a new file system is missing from the next two answers, pages are short, and each seventh call is throttled.
`POST /state` merges its body into the state and returns that. With `killAt`, that call takes effect, and then the
process in `runner.pid` is killed before it gets the reply.
"""

import json
import os
import signal
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import botocore.session
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from botocore.validate import ParamValidator

MODEL = botocore.session.get_session().get_service_model("fsx")
SIGNER = SigV4Auth(Credentials("test-key", "aws-s3cr3t"), "fsx", "eu-west-1")
state = {"systems": {}, "tokens": {}, "due": [], "unseen": {}, "calls": 0, "writes": [], "killAt": None}
state |= {"associations": [], "backups": 0}


class Refusal(Exception):
    pass


def require(holds, kind, message=""):
    if not holds:
        raise Refusal(kind, message)


def find(identifier):
    require(identifier in state["systems"] and is_seen(identifier), "FileSystemNotFound")
    return state["systems"][identifier]


def is_seen(identifier):
    return state["unseen"].get(identifier, 0) < state["calls"]


def later(identifier, change):
    state["due"].append([state["calls"] + 2, identifier, change])


def advance():
    state["calls"] += 1
    for when, identifier, change in state["due"]:
        if when == state["calls"] and change is None:
            del state["systems"][identifier]
        elif when == state["calls"]:
            state["systems"][identifier].update(change)


def describe(request):
    if "FileSystemIds" in request:
        return {"FileSystems": [find(identifier) for identifier in request["FileSystemIds"]]}
    # The first page is empty, and each other has one.
    page, seen = int(request.get("NextToken", 0)), list(filter(is_seen, state["systems"]))
    more = {"NextToken": str(page + 1)} if page < len(seen) else {}
    return {"FileSystems": [find(identifier) for identifier in seen[max(page - 1, 0) : page]], **more}


def create(request):
    identifier = f"fs-{len(state['tokens']):017x}"
    system = {key: value for key, value in request.items() if key not in ("ClientRequestToken", "SecurityGroupIds")} | {
        "FileSystemId": identifier,
        "ResourceARN": f"arn:aws:fsx:eu-west-1:123456789012:file-system/{identifier}",
        "DNSName": f"{identifier}.fsx.example.com",
        "Lifecycle": "CREATING",
        "AdministrativeActions": [],
    }
    state["systems"][identifier], state["unseen"][identifier] = system, state["calls"] + 2
    later(identifier, {"Lifecycle": "AVAILABLE"})
    return {"FileSystem": system}


def update(request):
    system = find(request["FileSystemId"])
    steps, capacity = system["AdministrativeActions"], request.get("StorageCapacity", system["StorageCapacity"])
    require(system["Lifecycle"] == "AVAILABLE" and all(step["Status"] == "COMPLETED" for step in steps), "BadRequest")
    require(capacity >= system["StorageCapacity"], "BadRequest", "the capacity can only grow")
    step = {"AdministrativeActionType": "FILE_SYSTEM_UPDATE", "RequestTime": state["calls"], "Status": "PENDING"}
    lustre = system["LustreConfiguration"] | request.get("LustreConfiguration", {})
    done = [*steps, step | {"Status": "COMPLETED"}]
    later(
        system["FileSystemId"],
        {"StorageCapacity": capacity, "LustreConfiguration": lustre, "AdministrativeActions": done},
    )
    steps.append(step)
    return {"FileSystem": system}


def delete(request):
    system = find(request["FileSystemId"])
    require(system["Lifecycle"] != "DELETING", "BadRequest")
    lustre = system["LustreConfiguration"]
    if not request.get("LustreConfiguration", {}).get("SkipFinalBackup", True):
        is_linked = "DataRepositoryConfiguration" in lustre or state["associations"]
        require(
            lustre["DeploymentType"].startswith("PERSISTENT") and not is_linked, "BadRequest", "no backup is possible"
        )
        state["backups"] += 1
    system["Lifecycle"] = "DELETING"
    later(system["FileSystemId"], None)
    return {"FileSystemId": system["FileSystemId"], "Lifecycle": "DELETING"}


def tag(request):
    find(request["ResourceARN"].rpartition("/")[2]).setdefault("Tags", []).extend(request["Tags"])
    return {}


WRITES = {"CreateFileSystem": create, "UpdateFileSystem": update, "DeleteFileSystem": delete, "TagResource": tag}


def write(operation, request):
    token, text = request.get("ClientRequestToken"), json.dumps(request, sort_keys=True)
    if token in state["tokens"]:
        earlier, reply = state["tokens"][token]
        require(earlier == text, "IncompatibleParameterError")
        if operation == "CreateFileSystem":
            made = reply["FileSystem"]
            return {"FileSystem": state["systems"].get(made["FileSystemId"], made | {"Lifecycle": "DELETING"})}
        return reply
    require(len(token or "") <= 63, "BadRequest", "the token is too long")
    reply = WRITES[operation](request)
    state["writes"].append(operation)
    if token:
        state["tokens"][token] = [text, reply]
    return reply


class Handler(BaseHTTPRequestHandler):
    def is_signed(self, body):
        fields = dict(field.strip().split("=") for field in self.headers["Authorization"].partition(" ")[2].split(","))
        headers = {name: self.headers[name] for name in fields["SignedHeaders"].split(";")}
        request = AWSRequest("POST", f"http://{self.headers['Host']}/", headers, body)
        request.context["timestamp"] = self.headers["X-Amz-Date"]
        # AWS hashes the body itself, whatever a header says.
        canonical = SIGNER.canonical_request(request).rpartition("\n")[0] + "\n" + SIGNER.payload(request)
        return fields["Signature"] == SIGNER.signature(SIGNER.string_to_sign(request, canonical), request)

    def call(self, body):
        advance()
        require(self.is_signed(body), "InvalidSignatureException", self.headers["Authorization"])
        require(state["calls"] % 7, "ThrottlingException")
        prefix, _, operation = self.headers["X-Amz-Target"].partition(".")
        require(prefix == MODEL.metadata["targetPrefix"], "UnknownOperationException")
        require(self.headers["Content-Type"] == "application/x-amz-json-1.1", "UnknownOperationException")
        request, shapes = json.loads(body), MODEL.operation_model(operation)
        report = ParamValidator().validate(request, shapes.input_shape)
        require(not report.has_errors(), "BadRequest", report.generate_report())
        if operation == "DescribeDataRepositoryAssociations":
            reply = {"Associations": state["associations"]}
        else:
            reply = describe(request) if operation == "DescribeFileSystems" else write(operation, request)
        report = ParamValidator().validate(reply, shapes.output_shape)
        require(not report.has_errors(), "FaultOfTheFake", report.generate_report())
        return reply

    def do_POST(self):
        body, status = self.rfile.read(int(self.headers["Content-Length"])), 200
        if self.path == "/state":
            state.update(json.loads(body))
            reply = state
        else:
            try:
                reply = self.call(body)
            except Refusal as refusal:
                status, reply = 400, {"__type": refusal.args[0], "Message": refusal.args[1]}
            if state["killAt"] == state["calls"]:
                os.kill(int(Path("runner.pid").read_text()), signal.SIGKILL)
                return
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())


HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
