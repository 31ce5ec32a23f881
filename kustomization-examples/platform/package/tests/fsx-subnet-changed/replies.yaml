calls:
  - request: POST /
    status: 200
    json:
      FileSystems:
        - FileSystemId: fs-0123abcd
          FileSystemType: LUSTRE
          StorageCapacity: 2400
          SubnetIds: [subnet-99999999]
          Tags: [{Key: platform.example.com/owner, Value: test/search/models}]
error: FSx cannot change subnetId of fs-0123abcd from subnet-99999999 to subnet-0a1b2c3d
