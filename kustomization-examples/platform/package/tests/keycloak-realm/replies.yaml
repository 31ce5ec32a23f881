calls:
  - {request: GET /admin/realms/customers, status: 404}
  - request: POST /admin/realms
    sends: {realm: customers, displayName: Customers}
    status: 201
  - request: GET /admin/realms/customers
    status: 200
    json:
      id: r-1
      displayName: Customers
      enabled: true
      registrationAllowed: false
      attributes: {platform.example.com/owner: test/shop/customers}
results: {id: r-1}
