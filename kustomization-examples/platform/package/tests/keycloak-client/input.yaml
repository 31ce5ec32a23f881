apiVersion: platform.example.com/v1
kind: KeycloakClient
metadata:
  name: storefront
  namespace: shop
spec:
  realm: customers
  redirectUris: [https://shop.example.com/callback]
  serviceAccount: true
