apiVersion: krm-expand.dev/v1alpha1
kind: Expander
metadata:
  name: fsx-file-system
spec:
  schema:
    group: platform.example.com
    apiVersion: v1
    kind: FSXFileSystem
    description: An Amazon FSx for Lustre file system.
    spec:
      subnetId: string | required=true immutable=true pattern="^subnet-[0-9a-f]{8,}$"
      securityGroupIds: '[]string | immutable=true maxItems=50 description="They must allow TCP 988 and 1018-1023. Without any, the default group of the VPC is used."'
      lustreVersion: string | default="2.15" immutable=true enum="2.12,2.15" description="For a new file system. Current clients cannot mount 2.10."
      deploymentType: string | default=PERSISTENT_2 immutable=true enum="PERSISTENT_2,SCRATCH_2"
      storageGiB: integer | default=1200 minimum=1200 validation="self == 1200 || self % 2400 == 0" description="It can only grow."
      compressed: boolean | default=false
      adopt: string | pattern="^fs-[0-9a-f]{8,}$" description="The id of an existing file system to take over."
      state: string | default=Present enum="Present,Absent" description="Absent deletes the file system and its data."
      deletionPolicy: string | default=Retain enum="Retain,Delete" description="For a live parent."
  variables:
    - name: region
      value: ${values.?awsRegion.orValue('eu-west-1')}
  resources:
    - id: action
      template:
        apiVersion: krm-expand.dev/v1alpha1
        kind: Action
        metadata:
          name: fsx-${schema.metadata.name}
          annotations:
            krm-expand.dev/protect: "true"
        spec:
          starlark:
            file: fsx.star
          input:
            owner: ${values.environment}/${schema.metadata.namespace}/${schema.metadata.name}
            adopt: ${schema.spec.?adopt.orValue(omit())}
            subnetId: ${schema.spec.subnetId}
            securityGroupIds: ${schema.spec.?securityGroupIds.orValue(omit())}
            lustreVersion: ${schema.spec.lustreVersion}
            deploymentType: ${schema.spec.deploymentType}
            storageGiB: ${schema.spec.storageGiB}
            compression: "${schema.spec.compressed ? 'LZ4' : 'NONE'}"
          endpoint:
            url: ${values.?fsxUrl.orValue('https://fsx.' + vars.region + '.amazonaws.com')}
            auth:
              aws:
                service: fsx
                region: ${vars.region}
          job:
            # The platform gives this account an IAM role in each project that may have file systems.
            serviceAccountName: fsx
            deadlineSeconds: 3600
          state: ${schema.spec.state}
          deletionPolicy: ${schema.spec.deletionPolicy}
          schedule: 41 */6 * * *
