#!/usr/bin/env python3
"""Print N WebService parents. The output for N is a prefix of the output for N+1."""

import argparse
import json
import sys

# Several values look like numbers or booleans on purpose: they must stay strings.
ENV = [
    ("LOG_LEVEL", "info"),
    ("DB_URL", "postgres://db-{i}.example.com:5432/app?sslmode=require"),
    ("WORKERS", "{i}"),
    ("CACHE_ENABLED", "true"),
    ("SAMPLE_RATE", "0.25"),
    ("GREETING", "hello: world #{i}"),
]


def parent(i):
    name = f"svc-{i:05d}"
    namespace = f"team-{i % 20:02d}"
    lines = [
        "apiVersion: platform.example.com/v1",
        "kind: WebService",
        "metadata:",
        f"  name: {name}",
        f"  namespace: {namespace}",
        "spec:",
        f"  image: registry.example.com/{namespace}/{name}:1.{i % 13}.{i % 7}",
    ]
    if i % 3 == 1:
        lines.append(f"  replicas: {i % 5}")  # includes 0, which must not become 2
    if i % 5 in (1, 2):
        lines.append(f"  port: {3000 + i % 11}")
    if count := (i + 3) % 7:
        lines.append("  env:")
        lines += [f'    {k}: "{v.format(i=i)}"' for k, v in ENV[:count]]
    if i % 2 == 0:
        lines.append(f"  host: {name}.{namespace}.example.com")
    if i % 8 in (0, 3):
        lines += ["  autoscale:", f"    min: {1 + i % 3}", f"    max: {4 + i % 9}"]
    return lines


def main():
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("n", type=int)
    cli.add_argument("--list", action="store_true", help="wrap in a KRM ResourceList")
    cli.add_argument("--json", action="store_true", help="a ResourceList as JSON (needs PyYAML)")
    args = cli.parse_args()
    if args.json:
        import yaml

        items = [yaml.load("\n".join(parent(i)), yaml.CSafeLoader) for i in range(args.n)]
        print(json.dumps({"apiVersion": "config.kubernetes.io/v1", "kind": "ResourceList", "items": items}))
        return
    if args.list:
        sys.stdout.write("apiVersion: config.kubernetes.io/v1\nkind: ResourceList\n")
        sys.stdout.write("items:\n" if args.n else "items: []\n")
    first, rest = ("- ", "\n  ") if args.list else ("---\n", "\n")
    for i in range(args.n):
        sys.stdout.write(first + rest.join(parent(i)) + "\n")


if __name__ == "__main__":
    main()
