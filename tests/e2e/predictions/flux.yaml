apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: apps, labels: {team: shop}}
spec:
  interval: 10m
  timeout: 5m
  path: ./apps
  prune: true
  deletionPolicy: Orphan
  targetNamespace: shop
  sourceRef: {kind: GitRepository, name: fleet}
  dependsOn: [{name: infrastructure}]
  decryption: {provider: sops, secretRef: {name: age}}
  postBuild: {substitute: {STAGE: prod}, substituteFrom: [{kind: ConfigMap, name: settings, optional: true}]}
  images: [{name: web, newTag: v2}]
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: fleet}
spec: {interval: 1m, url: "https://example.com/fleet", ref: {branch: main}, secretRef: {name: login}}
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata: {name: chart}
spec:
  interval: 1h
  url: oci://example.com/charts/web
  ref: {tag: 1.2.3}
  layerSelector: {mediaType: application/gzip, operation: copy}
  verify: {provider: cosign}
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata: {name: charts}
spec: {interval: 1h, type: oci, url: "oci://example.com/charts"}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: web}
spec:
  interval: 1h
  releaseName: web
  chart: {spec: {chart: web, version: 1.2.3, sourceRef: {kind: HelmRepository, name: charts}}}
  install: {crds: CreateReplace, remediation: {retries: 3}}
  upgrade: {cleanupOnFail: true, remediation: {strategy: rollback}}
  driftDetection: {mode: warn}
  valuesFrom: [{kind: Secret, name: login, valuesKey: password, targetPath: auth.password}]
  values: {replicas: 2}
---
apiVersion: notification.toolkit.fluxcd.io/v1beta3
kind: Alert
metadata: {name: errors}
spec: {providerRef: {name: chat}, eventSeverity: error, eventSources: [{kind: HelmRelease, name: "*"}]}
---
apiVersion: notification.toolkit.fluxcd.io/v1beta3
kind: Provider
metadata: {name: chat}
spec: {type: slack, channel: alerts, secretRef: {name: token}}
---
apiVersion: image.toolkit.fluxcd.io/v1
kind: ImagePolicy
metadata: {name: web}
spec: {imageRepositoryRef: {name: web}, policy: {numerical: {order: asc}}}
