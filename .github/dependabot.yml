# An action that is pinned by commit gets no fix unless something moves the pin.
version: 2
updates:
  - package-ecosystem: github-actions
    directories: [/, /kustomization-examples/platform/.github/workflows]
    schedule:
      interval: monthly
    ignore:
      # The example names this project's own Action by a placeholder.
      - dependency-name: YOUR_ORG/*
