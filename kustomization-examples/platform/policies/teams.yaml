apiVersion: krm-expand.dev/v1alpha1
kind: Policy
metadata:
  name: teams
spec:
  folders:
    - path: projects/{project}/project-resources
      kinds:
        - WebService.platform.example.com
        - Bucket.platform.example.com
        - BatchJob.platform.example.com
        - DevContainer.platform.example.com
        - FSXFileSystem.platform.example.com
        - KeycloakClient.platform.example.com
        - KeycloakRealm.platform.example.com
        - ConfigMap
        - PersistentVolumeClaim
        - Secret
      namespaces: ["{project}"]
    # The canary brings in the next version of the package, so the platform team reviews this folder too.
    - path: projects/search/project-resources
      kinds:
        - WebService.platform.example.com
        - ConfigMap
        - Expander.krm-expand.dev
        - Library.krm-expand.dev
      namespaces: [search]
  checks:
    - for: Ingress.networking.k8s.io
      unique: ${object.spec.rules.map(rule, rule.host)}
    - for: Project.platform.example.com
      when: ${objects("Deployment.apps", object.metadata.name).map(one, one.spec.replicas).sum() > 50}
      refuse: the project's Deployments ask for more than 50 pods
