# A JSON patch keeps the controller as the first container, which other patches rely on.
- op: test
  path: /spec/template/spec/containers/0/name
  value: manager
- op: add
  path: /spec/template/spec/containers/0/args/-
  value: --feature-gates=ExternalArtifact=true
- op: add
  path: /spec/template/spec/volumes/-
  value:
    name: krm-expand
    emptyDir: {}
- op: add
  path: /spec/template/spec/containers/-
  value:
    name: krm-expand
    image: localhost/krm-expand-flux:0.3.0
    args:
      - sidecar
      - --watch-namespace=$(RUNTIME_NAMESPACE)
      - --metrics-listen=0.0.0.0:9791
      - --storage=/data
    env:
      - name: RUNTIME_NAMESPACE
        valueFrom:
          fieldRef:
            fieldPath: metadata.namespace
    ports:
      - name: expand-metrics
        containerPort: 9791
    # There is no readiness probe, so that the sidecar never keeps the controller's own pod from being ready.
    livenessProbe:
      httpGet:
        path: /healthz
        port: expand-metrics
      timeoutSeconds: 5
    resources:
      requests:
        cpu: 10m
        memory: 32Mi
      limits:
        memory: 1Gi
    securityContext:
      allowPrivilegeEscalation: false
      capabilities:
        drop: [ALL]
      readOnlyRootFilesystem: true
      runAsNonRoot: true
      seccompProfile:
        type: RuntimeDefault
    volumeMounts:
      - name: krm-expand
        mountPath: /data
