apiVersion: example.com/v1
kind: WebApp
metadata:
  name: hello
spec:
  image: nginx:1.29
