"""A realm or, if the input names one, a client in it."""

OWNER = "platform.example.com/owner"

def apply(input, ctx):
    if "client" in input:
        _await_realm(input, ctx)
    path, found = _find(input, ctx)
    if found == None:
        _create(input, ctx)
        path, found = _find(input, ctx)
    _check_owner(input, found)

    # A partial PUT resets some fields, so ours are laid over all that is there.
    wanted = deep_merge(found, _managed(input))
    if any([_unordered(found.get(key)) != _unordered(wanted[key]) for key in _managed(input)]):
        _call(ctx, "PUT", path, [204], wanted)

    results = {"results": {"id": found["id"]}}
    if "client" in input:
        # Never POST here: that makes a new secret.
        secret = _call(ctx, "GET", path + "/client-secret", [200]).json["value"]
        results["secrets"] = {"clientId": input["client"], "clientSecret": secret}
    return results

def delete(input, ctx):
    path, found = _find(input, ctx)
    if found != None:
        _check_owner(input, found)
        _call(ctx, "DELETE", path, [204, 404])

def _managed(input):
    return input["fields"] | {"attributes": {OWNER: input["owner"]}}

def _unordered(value):
    return sorted(value) if type(value) == "list" else value

def _call(ctx, method, path, expected, body = None):
    # A POST that is sent twice only gets a 409.
    reply = ctx.http(method, path, body, idempotent = True)
    if reply.status not in expected:
        fail("%s %s: %d %s" % (method, path, reply.status, json.encode(reply.json)))
    return reply

def _realm_path(input):
    if input["realm"].lower() == "master":
        fail("the realm `master` is not for projects")
    return "/admin/realms/" + url_escape(input["realm"])

def _find(input, ctx):
    """The thing's path and what is there, or None."""
    path = _realm_path(input)
    if "client" not in input:
        reply = _call(ctx, "GET", path, [200, 404])
        if reply.status == 200 and "id" not in reply.json:
            fail("the realm %s exists, and these credentials may not manage it" % input["realm"])
        return path, reply.json if reply.status == 200 else None
    reply = _call(ctx, "GET", path + "/clients?clientId=" + url_escape(input["client"]), [200, 404])
    if reply.status == 404 or not reply.json:
        return None, None
    return path + "/clients/" + url_escape(reply.json[0]["id"]), reply.json[0]

def _create(input, ctx):
    if "client" in input:
        _call(ctx, "POST", _realm_path(input) + "/clients", [201, 409], _managed(input) | {"clientId": input["client"]})
    else:
        _call(ctx, "POST", "/admin/realms", [201, 409], _managed(input) | {"realm": input["realm"]})

        # The old token has no role in the new realm.
        ctx.renew_token()

def _await_realm(input, ctx):
    """Its own Job may have started at the same moment."""
    for pause in [1, 2, 4, 8, 15, 30, 60]:
        if "id" in (_call(ctx, "GET", _realm_path(input), [200, 403, 404]).json or {}):
            return
        ctx.wait(pause)
        ctx.renew_token()
    fail("the realm %s does not exist, or these credentials may not manage it" % input["realm"])

def _check_owner(input, found):
    name, owner = input.get("client", input["realm"]), found.get("attributes", {}).get(OWNER)
    if owner == None and not input["adopt"]:
        fail("%s was not made by this platform; set `adopt: true` to take it over" % name)
    if owner not in [None, input["owner"]]:
        fail("%s belongs to %s" % (name, owner))
