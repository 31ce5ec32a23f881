# AWS remembers the first token from a deleted file system of another size.
calls:
  - {request: POST /, status: 200, json: {FileSystems: []}}
  - {request: POST /, status: 400, json: {__type: IncompatibleParameterError}}
  - {request: POST /, status: 200, json: {FileSystems: []}}
  - request: POST /
    sends: {StorageCapacity: 2400, SubnetIds: [subnet-0a1b2c3d], SecurityGroupIds: [sg-0a1b2c3d], FileSystemTypeVersion: "2.15"}
    status: 200
    json:
      FileSystem: &made
        FileSystemId: fs-0123abcd
        FileSystemType: LUSTRE
        Lifecycle: CREATING
        DNSName: fs-0123abcd.example.com
        StorageCapacity: 2400
        SubnetIds: [subnet-0a1b2c3d]
        LustreConfiguration: {DeploymentType: PERSISTENT_2, MountName: abc}
        Tags: [{Key: platform.example.com/owner, Value: test/search/models}]
  - {request: POST /, status: 200, json: {FileSystems: [*made]}}
  - {request: POST /, status: 200, json: {FileSystems: [{<<: *made, Lifecycle: AVAILABLE}]}}
results: {id: fs-0123abcd, dnsName: fs-0123abcd.example.com, mountName: abc}
