apiVersion: platform.example.com/v1
kind: KeycloakRealm
metadata:
  name: customers
  namespace: shop
spec:
  displayName: Customers
