#!/usr/bin/env python3
"""Run google/cel-spec's simple conformance tests through krm-expand.

    KRM_EXPAND=path/to/krm-expand cel_conformance.py CEL_SPEC/tests/simple/testdata [-v]

A test with a value is rendered into a free-form field, as text tagged with its CEL type, and compared here,
so the evaluator's own `==` is not the judge. A test with an eval_error must exit 1 with no output.
Bindings become cel.bind. Tests that need protobuf messages, containers, dotted variables or custom functions
are skipped. Tests in KRO_FAILS are those that cel-go as kro configures it fails too: they are shown in their
own column and left out of the total. The last line is passed/total; the exit status is 1 if they differ.
"""

import base64
import json
import math
import os
import re
import subprocess
import sys
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import yaml

# Measured with kro 0302e659 (cel-go 0.31.0) on cel-spec 508bd98. "file": or "file/section": "*" or test names.
KRO_FAILS = {
    "block_ext": "*",
    "math_ext": "*",
    "basic/variables": "unbound_is_runtime_error",
    "basic/functions": "unbound_is_runtime_error",
    "comparisons/eq_literal": "not_eq_list_length eq_mixed_types eq_list_elem_mixed_types",
    "comparisons/ne_literal": "ne_mixed_types",
    "fields/qualified_identifier_resolution": "map_key_float map_value_repeat_key map_value_repeat_key_heterogeneous",
    "logic/conditional": "mixed_type",
    "logic/AND": "short_circuit_type_left short_circuit_type_right",
    "logic/OR": "short_circuit_type_left short_circuit_type_right",
    "network_ext/ipv4": "ipv4_equals_ipv6 ipv4_not_equals_ipv6",
    "optionals/optionals": "map_null_entry_no_such_key map_present_key_invalid_field",
    "parse/receiver_function_names": "*",
    "string_ext/value_errors": "indexof_out_of_range lastindexof_out_of_range",
}

TOKEN = re.compile(
    r"""\s+|#[^\n]*|("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[-+\w.]+|\[[\w./]+/[\w.]+\]|\[cel\.[\w.]+\]|.)"""
)
ESCAPE = re.compile(rb"\\(?:([0-7]{1,3})|[xX]([0-9a-fA-F]{1,2})|u([0-9a-fA-F]{4})|U([0-9a-fA-F]{8})|(.))")
PROTO = re.compile(
    r"TestAllTypes|NestedTestAll|GlobalEnum|cel\.expr\.conformance|TestRequired|\wValue\s*\{|^Value\{|protobuf\.\w+\s*\{|protobuf\.(?!Timestamp|Duration)"
)


class Skip(Exception):
    pass


def unescape(match):
    octal, hexa, short, long, char = match.groups()
    if octal or hexa:
        return bytes([int(octal, 8) if octal else int(hexa, 16)])
    if char:
        return dict(zip([bytes([c]) for c in b"abfnrtv"], [bytes([c]) for c in b"\a\b\f\n\r\t\v"])).get(char, char)
    return chr(int(short or long, 16)).encode()


def textproto(text):
    """Each message is a dict of lists; quoted text is bytes and other scalars are str."""
    tokens = [t for t in TOKEN.findall(text) if t][::-1]

    def value():
        token = tokens.pop()
        if token in "{<":
            return message()
        if token[0] not in "\"'":
            return token
        data = ESCAPE.sub(unescape, token[1:-1].encode())
        return data + value() if tokens and tokens[-1][0] in "\"'" else data

    def message():
        fields = {}
        while tokens and (name := tokens.pop()) not in "}>":
            if name in ",;":
                continue
            if tokens[-1] == ":":
                tokens.pop()
            values = fields.setdefault(name, [])
            if tokens[-1] != "[":
                values.append(value())
                continue
            tokens.pop()
            while tokens[-1] != "]":
                tokens.pop() if tokens[-1] == "," else values.append(value())
            tokens.pop()
        return fields

    return message()


def unpack(value):
    if not value:
        raise Skip
    ((kind, (inner,)),) = value.items()
    return kind.removesuffix("_value"), inner


def literal(value):
    kind, v = unpack(value)
    if kind == "list":
        return "[" + ", ".join(f"dyn({literal(x)})" for x in v.get("values", [])) + "]"
    if kind == "map":
        return (
            "{"
            + ", ".join(f"dyn({literal(e['key'][0])}): dyn({literal(e['value'][0])})" for e in v.get("entries", []))
            + "}"
        )
    if kind == "string":
        return json.dumps(v.decode(), ensure_ascii=False)
    if kind == "bytes":
        return 'b"' + "".join(f"\\x{b:02x}" for b in v) + '"'
    if kind == "double":
        return repr(float(v)) if math.isfinite(float(v)) else f'double("{float(v)}")'
    if kind in ("int64", "uint64", "bool", "null"):
        return {"uint64": v + "u", "null": "null"}.get(kind, v)
    raise Skip


def probe(value, at):
    """CEL expressions that describe `at` as strings, each with what it should give."""
    kind, v = unpack(value)

    def typed(name, text, want):
        return [(f'(type({at}) == {name} ? {text} : "wrong type")', want)]

    if kind == "list":
        items = v.get("values", [])
        return typed("list", f"string(size({at}))", str(len(items))) + [
            p for i, x in enumerate(items) for p in probe(x, f"{at}[{i}]")
        ]
    if kind == "map":
        entries = v.get("entries", [])
        return typed("map", f"string(size({at}))", str(len(entries))) + [
            p for e in entries for p in probe(e["value"][0], f"{at}[{literal(e['key'][0])}]")
        ]
    if kind == "string":
        return typed("string", f"base64.encode(bytes({at}))", base64.b64encode(v).decode())
    if kind == "bytes":
        return typed("bytes", f"base64.encode({at})", base64.b64encode(v).decode())
    if kind == "double":
        return typed("double", f"string({at})", float(v))
    if kind in ("int64", "uint64"):
        return typed(kind[:-2], f"string({at})", str(int(v, 0)))
    if kind == "bool":
        return typed("bool", f"string({at})", v.lower())
    if kind == "null":
        return typed("null_type", '"null"', "null")
    if kind == "type":
        return [(f"string({at} == dyn({v.decode()}))", "true")]
    raise Skip


def convert(test):
    """The expression to render and the strings that it should give, or None if it should fail."""
    expr = test["expr"][0].decode()
    if PROTO.search(expr) or test.get("check_only") == ["true"] or "unknown" in test or "any_unknowns" in test:
        raise Skip
    bound = {b["key"][0].decode(): b["value"][0] for b in test.get("bindings", [])}
    declared = {d["name"][0].decode(): d for d in test.get("type_env", [])}
    if set(declared) - set(bound) or (bound and "container" in test):
        raise Skip
    if "//" in expr:
        expr += "\n"
    for name, value in bound.items():
        if not re.fullmatch(r"\w+", name) or name in ("true", "false", "null") or "value" not in value:
            raise Skip
        expr = f"cel.bind({name}, dyn({literal(value['value'][0])}), {expr})"
    if "eval_error" in test or "any_eval_errors" in test:
        return f"size([dyn({expr})])", None
    result = (
        test["typed_result"][0].get("result", [{}])
        if "typed_result" in test
        else test.get("value", [{"bool_value": ["true"]}])
    )
    probes = probe(result[0], "got")
    return f"cel.bind(got, dyn({expr}), [{', '.join(p for p, _ in probes)}])", [w for _, w in probes]


def load(folder):
    tests, skipped = [], Counter()
    for path in sorted(Path(folder).glob("*.textproto")):
        for section in textproto(path.read_text(encoding="utf-8")).get("section", []):
            seen = Counter()
            for test in section.get("test", []):
                name = test["name"][0].decode()
                seen[name] += 1
                name += f"#{seen[name]}" if seen[name] > 1 else ""
                try:
                    expr, want = convert(test)
                except Skip:
                    skipped[path.stem] += 1
                    continue
                tests.append(
                    {
                        "file": path.stem,
                        "section": section["name"][0].decode(),
                        "name": name,
                        "source": test["expr"][0].decode(),
                        "expr": expr,
                        "want": want,
                    }
                )
    return tests, skipped


def render(tests):
    """Render the tests together, and split the batch when it fails."""
    child = {
        "apiVersion": "stub.example.com/v1",
        "kind": "Out",
        "metadata": {"name": "out"},
        "spec": {"results": ["${" + t["expr"] + "}" for t in tests]},
    }
    schema = {"group": "example.com", "apiVersion": "v1", "kind": "Test", "spec": {}}
    objects = [
        {
            "apiVersion": "krm-expand.dev/v1alpha1",
            "kind": "Expander",
            "metadata": {"name": "test"},
            "spec": {"schema": schema, "resources": [{"id": "out", "template": child}]},
        },
        {"apiVersion": "example.com/v1", "kind": "Test", "metadata": {"name": "test"}},
    ]
    text = "\n---\n".join(json.dumps(o, ensure_ascii=False) for o in objects).replace("\x7f", "\\u007f")
    run = subprocess.run(
        [os.environ["KRM_EXPAND"], "render", "-"], check=False, input=text.encode(), capture_output=True, timeout=30
    )
    if run.returncode == 0:
        results = yaml.load(run.stdout, getattr(yaml, "CBaseLoader", yaml.BaseLoader))["spec"]["results"]
        for test, result in zip(tests, results, strict=True):
            test["got"] = {"value": result}
    elif len(tests) > 1:
        step = max(1, len(tests) // 4)
        for i in range(0, len(tests), step):
            render(tests[i : i + step])
    else:
        clean = run.returncode == 1 and not run.stdout.strip()
        tests[0]["got"] = {"error" if clean else "crash": " ".join(run.stderr.decode(errors="replace").split())}


def same(got, want):
    if not isinstance(want, float):
        return got == want
    try:
        return repr(float(got)) == repr(want)
    except ValueError:
        return False


def passes(got, want):
    if want is None:
        return "error" in got
    return len(got.get("value", ())) == len(want) and all(map(same, got["value"], want))


def kro_fails(test):
    names = KRO_FAILS.get(test["file"]) or KRO_FAILS.get(f"{test['file']}/{test['section']}", "")
    return names == "*" or test["name"] in names.split()


def run_all(tests):
    alone = [[t] for t in tests if t["want"] is None or kro_fails(t)]
    rest = [t for t in tests if t["want"] is not None and not kro_fails(t)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(render, [rest[i : i + 16] for i in range(0, len(rest), 16)] + alone))


def main():
    folders = [a for a in sys.argv[1:] if a != "-v"]
    if len(folders) != 1 or "KRM_EXPAND" not in os.environ:
        sys.exit(__doc__)
    tests, skipped = load(folders[0])
    if not tests:
        sys.exit(f"no tests in {folders[0]}")
    run_all(tests)
    rows = defaultdict(Counter)
    for test in tests:
        ok, row = passes(test["got"], test["want"]), rows[test["file"]]
        if kro_fails(test):
            row.update(lacks=1, beyond=ok)
            label = "PASSES, KRO DOES NOT" if ok and "-v" in sys.argv else None
        else:
            row.update(total=1, passed=ok)
            label = None if ok else "FAIL"
        if "crash" in test["got"]:
            label = "CRASH"
        if label:
            got = str(next(iter(test["got"].values())))
            print(
                f"{label} {test['file']}/{test['section']}/{test['name']}: {test['source'][:120]!r} want {test['want'] or 'an error'}, got {got[:240]}"
            )
    print(f"{'file':16}{'passed/total':>13}{'kro fails too':>15}{'(we pass)':>11}{'skipped':>9}")
    for name in sorted({*rows, *skipped}):
        row = rows[name]
        print(
            f"{name:16}{str(row['passed']) + '/' + str(row['total']):>13}{row['lacks']:>15}{row['beyond']:>11}{skipped[name]:>9}"
        )
    total = sum(rows.values(), Counter())
    print(f"{'all':16}{'':13}{total['lacks']:>15}{total['beyond']:>11}{sum(skipped.values()):>9}")
    print(f"{total['passed']}/{total['total']}")
    return total["passed"] != total["total"]


if __name__ == "__main__":
    sys.exit(main())
