# A JSON patch keeps the repo-server as the first container, which other patches rely on.
- op: add
  path: /spec/template/spec/volumes/-
  value:
    name: krm-expand-plugin
    configMap:
      name: krm-expand-plugin
# Argo CD asks that a plugin does not share the repo-server's /tmp.
- op: add
  path: /spec/template/spec/volumes/-
  value:
    name: krm-expand-tmp
    emptyDir: {}
- op: add
  path: /spec/template/spec/containers/-
  value:
    name: krm-expand
    # This is the image that has kustomize in it. Nothing in it is specific to Flux.
    image: localhost/krm-expand-flux:0.3.0
    command: [/var/run/argocd/argocd-cmp-server]
    env:
      - name: PATH
        value: /usr/local/bin:/
    resources:
      requests:
        cpu: 10m
        memory: 64Mi
      limits:
        memory: 1Gi
    securityContext:
      allowPrivilegeEscalation: false
      capabilities:
        drop: [ALL]
      readOnlyRootFilesystem: true
      runAsNonRoot: true
      runAsUser: 999
      seccompProfile:
        type: RuntimeDefault
    volumeMounts:
      - name: var-files
        mountPath: /var/run/argocd
      - name: plugins
        mountPath: /home/argocd/cmp-server/plugins
      - name: krm-expand-plugin
        mountPath: /home/argocd/cmp-server/config/plugin.yaml
        subPath: plugin.yaml
      - name: krm-expand-tmp
        mountPath: /tmp
