calls:
  - request: GET /admin/realms/customers
    status: 200
    json: {id: r-1, attributes: {platform.example.com/owner: test/search/customers}}
error: customers belongs to test/search/customers
