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
      isNew: boolean | default=false description="There is no file system to adopt, so ACK is to make an empty one."
      state: string | default=Present enum="Present,Absent" description="Absent deletes the file system and its data."
      deletionPolicy: string | default=Retain enum="Retain,Delete" description="For a live parent."
  checks:
    - when: ${schema.spec.state == 'Present' && !has(schema.spec.adopt) && !schema.spec.isNew}
      refuse: ACK would make a second, empty file system; give the id of the one that exists as `adopt`, or set `isNew`
      field: spec.adopt
  resources:
    - id: fileSystem
      includeWhen:
        - ${schema.spec.state == 'Present'}
      template:
        apiVersion: fsx.services.k8s.aws/v1alpha1
        kind: FileSystem
        metadata:
          name: ${schema.metadata.name}
          annotations:
            services.k8s.aws/deletion-policy: ${schema.spec.deletionPolicy.lowerAscii()}
            krm-expand.dev/protect: "true"
            services.k8s.aws/adoption-policy: "${has(schema.spec.adopt) ? 'adopt' : omit()}"
            services.k8s.aws/adoption-fields: "${has(schema.spec.adopt) ? json.marshal({'id': schema.spec.adopt}) : omit()}"
        spec:
          fileSystemType: LUSTRE
          fileSystemTypeVersion: ${schema.spec.lustreVersion}
          securityGroupIDs: ${schema.spec.?securityGroupIds.orValue(omit())}
          storageCapacity: ${schema.spec.storageGiB}
          subnetIDs:
            - ${schema.spec.subnetId}
          lustreConfiguration:
            deploymentType: ${schema.spec.deploymentType}
            dataCompressionType: "${schema.spec.compressed ? 'LZ4' : 'NONE'}"
            perUnitStorageThroughput: "${schema.spec.deploymentType == 'PERSISTENT_2' ? 125 : omit()}"
          # The same tag as before, so that the move can be undone.
          tags:
            - key: platform.example.com/owner
              value: ${values.environment}/${schema.metadata.namespace}/${schema.metadata.name}
