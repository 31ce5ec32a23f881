# The realm is late, and the client has drifted.
calls:
  - {request: GET /admin/realms/customers, status: 404}
  - {request: GET /admin/realms/customers, status: 200, json: {id: r-1}}
  - request: GET /admin/realms/customers/clients?clientId=storefront
    status: 200
    json:
      - {id: c-1, enabled: false, description: kept, attributes: {platform.example.com/owner: test/shop/storefront}}
  - request: PUT /admin/realms/customers/clients/c-1
    sends: {enabled: true, description: kept}
    status: 204
  - {request: GET /admin/realms/customers/clients/c-1/client-secret, status: 200, json: {value: made-up}}
results: {id: c-1}
secrets: {clientId: storefront, clientSecret: made-up}
