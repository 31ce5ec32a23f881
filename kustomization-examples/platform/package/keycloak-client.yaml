apiVersion: krm-expand.dev/v1alpha1
kind: Expander
metadata:
  name: keycloak-client
spec:
  schema:
    group: platform.example.com
    apiVersion: v1
    kind: KeycloakClient
    description: A confidential OpenID Connect client. Its id and secret arrive in the Secret NAME-oidc.
    spec:
      realm: string | required=true immutable=true
      redirectUris: "[]string | default=[]"
      serviceAccount: boolean | default=false description="Let it get tokens of its own."
      adopt: boolean | default=false description="Take over a client that was made by hand."
      state: string | default=Present enum="Present,Absent" description="Absent deletes the client."
      deletionPolicy: string | default=Retain enum="Retain,Delete" description="For a live parent."
  resources:
    - id: action
      template:
        apiVersion: krm-expand.dev/v1alpha1
        kind: Action
        metadata:
          name: client-${schema.metadata.name}
        spec:
          starlark:
            file: keycloak.star
          input:
            owner: ${values.environment}/${schema.metadata.namespace}/${schema.metadata.name}
            adopt: ${schema.spec.adopt}
            realm: ${schema.spec.realm}
            client: ${schema.metadata.name}
            fields:
              enabled: true
              publicClient: false
              redirectUris: ${schema.spec.redirectUris}
              serviceAccountsEnabled: ${schema.spec.serviceAccount}
          endpoint:
            url: ${values.?keycloakUrl.orValue('https://sso.' + values.domain)}
            auth:
              oauth2:
                secret: keycloak-credentials
                tokenPath: /realms/master/protocol/openid-connect/token
          results:
            secret: ${schema.metadata.name}-oidc
          state: ${schema.spec.state}
          deletionPolicy: ${schema.spec.deletionPolicy}
          schedule: 23 * * * *
