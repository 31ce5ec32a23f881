apiVersion: platform.example.com/v1
kind: WebService
metadata:
  name: storefront
  namespace: shop
spec:
  image: registry.example.com/shop/storefront:2.3.1
  public: true
  env:
    CLUSTER: ${cluster_name} # Filled in by Flux.
