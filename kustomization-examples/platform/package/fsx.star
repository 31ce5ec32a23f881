"""A Lustre file system. AWS picks its id, so it is found again by a tag."""

OWNER = "platform.example.com/owner"
POLLS = 1000

def apply(input, ctx):
    system = _find(input, ctx)
    if system == None and "id" in ctx.results:
        fail("%s is gone or has lost its tag; adopt it, or for an empty one set `state: Absent` once" % ctx.results["id"])
    system = system or _create(input, ctx)
    _check_fixed(input, system)
    if _owner(system) == None:
        _call(ctx, "TagResource", {"ResourceARN": system["ResourceARN"], "Tags": [{"Key": OWNER, "Value": input["owner"]}]})
    system = _settled(ctx, system)

    # One change at a time, since FSx refuses a second while the first runs.
    if system["LustreConfiguration"].get("DataCompressionType", "NONE") != input["compression"]:
        system = _update(ctx, system, {"LustreConfiguration": {"DataCompressionType": input["compression"]}})
    if system["StorageCapacity"] < input["storageGiB"]:
        system = _update(ctx, system, {"StorageCapacity": input["storageGiB"]})
    mount = system["LustreConfiguration"].get("MountName", "")
    return {"results": {"id": system["FileSystemId"], "dnsName": system["DNSName"], "mountName": mount}}

def delete(input, ctx):
    system = _find(input, ctx, deleting = True)

    # Without the tag, its adoption was refused or never ran.
    if system == None or _owner(system) == None:
        return
    id = system["FileSystemId"]
    if system.get("Lifecycle") != "DELETING":
        _start_deletion(ctx, system)
    _poll(ctx, id, lambda now: now == None)

def _start_deletion(ctx, system):
    """Takes a final backup where AWS allows one: of a persistent file system that is not linked to a data repository."""
    id, lustre = system["FileSystemId"], system["LustreConfiguration"]

    def request(is_saved):
        token = _token("delete", id, is_saved)
        return {"FileSystemId": id, "ClientRequestToken": token, "LustreConfiguration": {"SkipFinalBackup": not is_saved}}

    is_persistent = lustre["DeploymentType"].startswith("PERSISTENT")
    if is_persistent and "DataRepositoryConfiguration" not in lustre and system.get("Lifecycle") != "FAILED":
        answer = _call(ctx, "DeleteFileSystem", request(True), tolerated = ("FileSystemNotFound", "BadRequest"))
        if not answer.get("__type", "").endswith("BadRequest"):
            return

        # An association is a link too, though the file system does not list it.
        filters = [{"Name": "file-system-id", "Values": [id]}]
        if not _call(ctx, "DescribeDataRepositoryAssociations", {"Filters": filters}).get("Associations"):
            fail("DeleteFileSystem: %s" % json.encode(answer))
    _call(ctx, "DeleteFileSystem", request(False))

def _call(ctx, operation, body, tolerated = "FileSystemNotFound"):
    headers = {"Content-Type": "application/x-amz-json-1.1", "X-Amz-Target": "AWSSimbaAPIService_v20180301." + operation}

    # Each write carries a token or sets a tag, so a repeat is harmless.
    reply = ctx.http("POST", "/", body, headers, read_only = operation.startswith("Describe"), idempotent = True)
    answer = reply.json or {}
    if reply.status != 200 and not answer.get("__type", "").endswith(tolerated):
        fail("%s: %d %s" % (operation, reply.status, json.encode(answer)))
    return answer

def _token(*parts):
    return sha256(json.encode(parts))[:63]

def _owner(system):
    return {tag["Key"]: tag["Value"] for tag in system.get("Tags") or []}.get(OWNER)

def _describe(ctx, id):
    systems = _call(ctx, "DescribeFileSystems", {"FileSystemIds": [id]}).get("FileSystems")
    return systems[0] if systems else None

def _find(input, ctx, deleting = False):
    # There is no filter by tag, and a short page may not be the last.
    ours, page = [], {}
    for _ in range(POLLS):
        answer = _call(ctx, "DescribeFileSystems", page)
        ours += [one for one in answer["FileSystems"] if _owner(one) == input["owner"]]
        page = {"NextToken": answer.get("NextToken")}
        if not page["NextToken"]:
            break
    kept = [one for one in ours if one.get("Lifecycle") != "DELETING"]
    ids = [one["FileSystemId"] for one in kept]
    if len(ids) > 1 or ids and input.get("adopt", ids[0]) != ids[0]:
        fail("more than one file system is claimed for %s: %s" % (input["owner"], ", ".join(ids + [input.get("adopt", "")])))
    if kept or deleting and ours:
        return (kept or ours)[0]
    if "adopt" not in input:
        return None
    system = _describe(ctx, input["adopt"])
    if system == None and not deleting:
        fail("there is no %s to adopt" % input["adopt"])
    if system != None and _owner(system) not in [None, input["owner"]]:
        fail("%s belongs to %s" % (input["adopt"], _owner(system)))
    return system

def _create(input, ctx):
    lustre = {"DeploymentType": input["deploymentType"], "DataCompressionType": input["compression"]}
    if input["deploymentType"] == "PERSISTENT_2":
        lustre["PerUnitStorageThroughput"] = 125

    # FSx never reports a file system's security groups, so they count only here.
    groups = {"SecurityGroupIds": input["securityGroupIds"]} if input.get("securityGroupIds") else {}

    # A run that died before the tag could be seen sends the same token again, and gets the same file system.
    token = _token(input["owner"], input["subnetId"], input["deploymentType"])
    for _ in range(POLLS):
        system = _call(ctx, "CreateFileSystem", groups | {
            "ClientRequestToken": token,
            "FileSystemType": "LUSTRE",
            "FileSystemTypeVersion": input["lustreVersion"],
            "SubnetIds": [input["subnetId"]],
            "StorageCapacity": input["storageGiB"],
            "LustreConfiguration": lustre,
            "Tags": [{"Key": OWNER, "Value": input["owner"]}],
        }, tolerated = "IncompatibleParameterError").get("FileSystem")
        if system == None:
            # The token was sent with another size. If that file system still exists, it will show.
            ctx.wait(120)
            system = _find(input, ctx)
        if system != None and system.get("Lifecycle") != "DELETING":
            return system

        # The token was that of an earlier file system of this name.
        token = _token(token)
    fail("every token names a file system that was deleted")

def _check_fixed(input, system):
    fixed = {
        "the type": (system["FileSystemType"], "LUSTRE"),
        "subnetId": (" ".join(system["SubnetIds"]), input["subnetId"]),
        "deploymentType": ((system.get("LustreConfiguration") or {}).get("DeploymentType"), input["deploymentType"]),
    }
    if system["StorageCapacity"] > input["storageGiB"]:
        fixed["storageGiB"] = (system["StorageCapacity"], input["storageGiB"])
    for field, (now, wanted) in fixed.items():
        if now != wanted:
            fail("FSx cannot change %s of %s from %s to %s; put it back, or make a new FSXFileSystem and copy the data" %
                 (field, system["FileSystemId"], now, wanted))

def _poll(ctx, id, is_done):
    for attempt in range(POLLS):
        system = _describe(ctx, id)
        if is_done(system):
            return system
        ctx.wait(min(30, 0.1 * (1 << min(attempt, 9))))
    fail("%s does not settle" % id)

def _is_idle(system):
    steps = [step for step in system.get("AdministrativeActions", []) if step["AdministrativeActionType"] == "FILE_SYSTEM_UPDATE"]
    is_busy = any([step["Status"] in ["PENDING", "IN_PROGRESS"] for step in steps])
    return not is_busy and system.get("Lifecycle") not in ["CREATING", "UPDATING"]

def _settled(ctx, system):
    """A new file system may be missing from the first answers."""
    system = _poll(ctx, system["FileSystemId"], lambda now: now != None and _is_idle(now))
    if system.get("Lifecycle", "AVAILABLE") != "AVAILABLE":
        fail("%s is %s: %s" % (system["FileSystemId"], system["Lifecycle"], system.get("FailureDetails", {}).get("Message", "")))
    return system

def _update(ctx, system, change):
    # With the history in it, the token is new when the same drift is repaired a second time.
    id, history = system["FileSystemId"], [step.get("RequestTime") for step in system.get("AdministrativeActions", [])]
    _call(ctx, "UpdateFileSystem", change | {"FileSystemId": id, "ClientRequestToken": _token(id, change, history)})
    system = _settled(ctx, system)
    if deep_merge(system, change) != system:
        fail("%s did not take the change %s; see its administrative actions" % (id, json.encode(change)))
    return system
