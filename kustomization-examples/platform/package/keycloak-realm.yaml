apiVersion: krm-expand.dev/v1alpha1
kind: Expander
metadata:
  name: keycloak-realm
spec:
  schema:
    group: platform.example.com
    apiVersion: v1
    kind: KeycloakRealm
    description: A Keycloak realm with the parent's name.
    spec:
      displayName: string
      enabled: boolean | default=true
      registrationAllowed: boolean | default=false
      adopt: boolean | default=false description="Take over a realm that was made by hand."
      state: string | default=Present enum="Present,Absent" description="Absent deletes the realm and all its users."
      deletionPolicy: string | default=Retain enum="Retain,Delete" description="For a live parent."
  resources:
    - id: action
      template:
        apiVersion: krm-expand.dev/v1alpha1
        kind: Action
        metadata:
          name: realm-${schema.metadata.name}
        spec:
          starlark:
            file: keycloak.star
          input:
            owner: ${values.environment}/${schema.metadata.namespace}/${schema.metadata.name}
            adopt: ${schema.spec.adopt}
            realm: ${schema.metadata.name}
            fields:
              displayName: ${schema.spec.?displayName.orValue(omit())}
              enabled: ${schema.spec.enabled}
              registrationAllowed: ${schema.spec.registrationAllowed}
          endpoint:
            url: ${values.?keycloakUrl.orValue('https://sso.' + values.domain)}
            auth:
              oauth2:
                secret: keycloak-credentials
                tokenPath: /realms/master/protocol/openid-connect/token
          state: ${schema.spec.state}
          deletionPolicy: ${schema.spec.deletionPolicy}
          schedule: 17 * * * *
