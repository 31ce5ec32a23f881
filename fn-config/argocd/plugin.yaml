# This is a file of settings, and no cluster object. It has no `discover`, so it serves only Applications that name it.
apiVersion: argoproj.io/v1alpha1
kind: ConfigManagementPlugin
metadata:
  name: krm-expand
spec:
  generate:
    command: [krm-expand, argocd]
  parameters:
    static:
      - name: config
        title: Config
        tooltip: The file of an ExpandConfig, relative to the Application's folder
      - name: values
        title: Values
        tooltip: Values for the definitions; dots in a key nest
        collectionType: map
