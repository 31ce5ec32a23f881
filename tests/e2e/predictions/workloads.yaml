apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels: {app: web, example.com/team: shop}
  annotations: {example.com/owner: The shop team}
  finalizers: [example.com/cleanup]
spec:
  replicas: 2
  minReadySeconds: 5
  progressDeadlineSeconds: 300
  revisionHistoryLimit: 3
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 25%, maxUnavailable: 0}}
  selector:
    matchLabels: {app: web}
    matchExpressions: [{key: tier, operator: In, values: [front, edge]}]
  template:
    metadata:
      labels: {app: web, tier: front}
      annotations: {prometheus.io/scrape: "true"}
    spec:
      serviceAccountName: app
      terminationGracePeriodSeconds: 40
      dnsPolicy: ClusterFirst
      dnsConfig: {nameservers: [10.0.0.10], searches: [shop.svc], options: [{name: ndots, value: "2"}]}
      hostAliases: [{ip: 10.1.1.1, hostnames: [legacy.example.com]}]
      imagePullSecrets: [{name: registry}]
      nodeSelector: {kubernetes.io/os: linux}
      securityContext:
        runAsUser: 1000
        fsGroup: 2000
        supplementalGroups: [3000]
        seccompProfile: {type: RuntimeDefault}
        sysctls: [{name: net.core.somaxconn, value: "1024"}]
      tolerations:
        - {key: spot, operator: Equal, value: "yes", effect: NoSchedule}
        - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 30}
      topologySpreadConstraints:
        - {maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms: [{matchExpressions: [{key: pool, operator: In, values: [general]}]}]
          preferredDuringSchedulingIgnoredDuringExecution:
            - {weight: 10, preference: {matchExpressions: [{key: cores, operator: Gt, values: ["4"]}]}}
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - {weight: 100, podAffinityTerm: {topologyKey: host, labelSelector: {matchLabels: {app: web}}}}
      initContainers:
        - {name: migrate, image: "example.com/web:1", command: [migrate], volumeMounts: [{name: cache, mountPath: /cache}]}
        - {name: proxy, image: "example.com/proxy:1", restartPolicy: Always, startupProbe: {grpc: {port: 9000}}}
      containers:
        - name: web
          image: example.com/web:1
          imagePullPolicy: IfNotPresent
          args: [--verbose]
          ports:
            - {name: http, containerPort: 8080, protocol: TCP}
            - {name: metrics, containerPort: 9090, hostPort: 9090}
          env:
            - {name: MODE, value: fast}
            - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: TOKEN, valueFrom: {secretKeyRef: {name: keys, key: token}}}
            - {name: LEVEL, valueFrom: {configMapKeyRef: {name: settings, key: level, optional: true}}}
            - {name: MEMORY, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: 1Mi}}}
          envFrom: [{configMapRef: {name: settings}, prefix: APP_}, {secretRef: {name: keys}}]
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {cpu: "1", memory: 256Mi, example.com/gpu: 1}
          livenessProbe: {httpGet: {path: /live, port: http, scheme: HTTP, httpHeaders: [{name: X-Probe, value: live}]}, periodSeconds: 5, successThreshold: 1}
          readinessProbe: {tcpSocket: {port: 8080}, initialDelaySeconds: 2, successThreshold: 2}
          lifecycle: {preStop: {sleep: {seconds: 5}}, postStart: {exec: {command: [warm]}}}
          securityContext: {allowPrivilegeEscalation: false, privileged: false, runAsGroup: 1000, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: settings, mountPath: /etc/app, readOnly: true}
            - {name: keys, mountPath: /keys/token, subPath: token}
            - {name: data, mountPath: /data, mountPropagation: HostToContainer}
        - {name: logs, image: "example.com/logs:1", terminationMessagePolicy: File}
      volumes:
        - {name: cache, emptyDir: {sizeLimit: 1Gi}}
        - {name: settings, configMap: {name: settings, defaultMode: 420, items: [{key: level, path: level.txt}]}}
        - {name: keys, secret: {secretName: keys}}
        - {name: data, persistentVolumeClaim: {claimName: data}}
        - name: identity
          projected:
            sources:
              - serviceAccountToken: {path: token, expirationSeconds: 3600}
              - downwardAPI: {items: [{path: labels, fieldRef: {fieldPath: metadata.labels}}]}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  serviceName: db
  replicas: 1
  podManagementPolicy: Parallel
  updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 1}}
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Retain, whenScaled: Delete}
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      containers:
        - {name: db, image: "example.com/db:1", resources: {requests: {cpu: 2000m}}, volumeMounts: [{name: disk, mountPath: /data}]}
  volumeClaimTemplates:
    - metadata: {name: disk, labels: {app: db}}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 4096Mi}}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  updateStrategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 10%}}
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec:
      hostNetwork: true
      restartPolicy: Always
      containers: [{name: agent, image: "example.com/agent:1", ports: [{containerPort: 9100, hostPort: 9100}]}]
      volumes: [{name: logs, hostPath: {path: /var/log, type: Directory}}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: import}
spec:
  completions: 3
  parallelism: 2
  completionMode: Indexed
  backoffLimit: 2
  activeDeadlineSeconds: 600
  ttlSecondsAfterFinished: 60
  podFailurePolicy: {rules: [{action: FailJob, onExitCodes: {containerName: import, operator: In, values: [42]}}]}
  template:
    spec:
      restartPolicy: Never
      containers: [{name: import, image: "example.com/import:1"}]
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: report}
spec:
  schedule: "*/15 2-4 * JAN MON"
  timeZone: Europe/Berlin
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 100
  successfulJobsHistoryLimit: 1
  jobTemplate:
    metadata: {labels: {app: report}}
    spec:
      template:
        metadata: {labels: {app: report}}
        spec:
          restartPolicy: OnFailure
          containers: [{name: report, image: "example.com/report:1"}]
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  type: LoadBalancer
  selector: {app: web}
  sessionAffinity: ClientIP
  sessionAffinityConfig: {clientIP: {timeoutSeconds: 600}}
  externalTrafficPolicy: Cluster
  loadBalancerSourceRanges: [10.0.0.0/8]
  ports:
    - {name: http, port: 80, targetPort: http, protocol: TCP, appProtocol: http}
    - {name: metrics, port: 9090, targetPort: 9090}
---
apiVersion: v1
kind: Service
metadata: {name: db}
spec: {clusterIP: None, selector: {app: db}, ports: [{port: 5432}]}
---
apiVersion: v1
kind: Service
metadata: {name: legacy}
spec: {type: ExternalName, externalName: legacy.example.com}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: web}
spec:
  ingressClassName: public
  tls: [{hosts: [shop.example.com], secretName: shop-tls}]
  defaultBackend: {service: {name: web, port: {name: http}}}
  rules:
    - host: shop.example.com
      http: {paths: [{path: /api, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: web}
spec:
  podSelector: {matchLabels: {app: web}}
  policyTypes: [Ingress, Egress]
  ingress: [{from: [{namespaceSelector: {matchLabels: {team: shop}}}], ports: [{port: http, protocol: TCP}]}]
  egress: [{to: [{ipBlock: {cidr: 10.0.0.0/8, except: [10.1.0.0/16]}}], ports: [{port: 5000, endPort: 6000}]}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {level: quiet, app.conf: "a = 1\n"}
binaryData: {logo: aGk=}
---
apiVersion: v1
kind: Secret
metadata: {name: keys}
type: kubernetes.io/tls
data: {tls.crt: aGk=}
stringData: {tls.key: text}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {accessModes: [ReadWriteOnce], storageClassName: fast, volumeMode: Filesystem, resources: {requests: {storage: 4Gi}}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}}
    - {type: Pods, pods: {metric: {name: requests}, target: {type: AverageValue, averageValue: 1k}}}
  behavior: {scaleDown: {stabilizationWindowSeconds: 60, selectPolicy: Min, policies: [{type: Pods, value: 1, periodSeconds: 60}]}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec: {minAvailable: 50%, selector: {matchLabels: {app: web}}, unhealthyPodEvictionPolicy: AlwaysAllow}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: reader}
rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: reader}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}
subjects: [{kind: ServiceAccount, name: app}, {kind: Group, name: shop, apiGroup: rbac.authorization.k8s.io}]
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: limits}
spec: {hard: {services.nodeports: 1000, count/secrets: 1k}}
---
apiVersion: v1
kind: Pod
metadata: {name: shell}
spec:
  serviceAccountName: app
  hostname: shell
  activeDeadlineSeconds: 600
  containers: [{name: shell, image: "example.com/shell:1", env: [{name: A, value: b}]}]
