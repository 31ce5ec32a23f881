apiVersion: example.com/v1
kind: Site
metadata:
  name: shop
spec:
  image: registry.example.com/shop:1.4.0
  settings: shop-settings
