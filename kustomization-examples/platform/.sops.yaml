creation_rules:
  - path_regex: \.sops\.yaml$
    encrypted_regex: ^(data|stringData)$
    # These are the public keys of nonprod and prod.
    age: age1hluqq0gn5e3yj7vtl0n0wu5cnvljqf8c2u0gz6yng7ms29lsl9tq7hx5je,age1rkzupj82u90llzdrmj7x8nx9jdf9p5m5yyt9kgdu8fgpn0juma4q7yeyms
stores:
  yaml:
    indent: 2
