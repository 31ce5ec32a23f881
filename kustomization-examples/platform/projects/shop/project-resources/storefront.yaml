apiVersion: platform.example.com/v1
kind: WebService
metadata:
  name: storefront
spec:
  image: registry.example.com/shop/storefront:2.3.1
  public: true
  env:
    ENVIRONMENT: ${environment} # Filled in by Flux.
