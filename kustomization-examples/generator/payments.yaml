# A generator sees no other object, so its definitions come with the program:
# from this variable, or from the image that the Dockerfile here builds.
apiVersion: example.com/v1
kind: Team
metadata:
  name: payments
  annotations:
    config.kubernetes.io/function: |
      exec:
        path: krm-expand
        envs: [KRM_EXPAND_DEFINITIONS=definitions]
spec:
  robots: [deployer, reporter]
