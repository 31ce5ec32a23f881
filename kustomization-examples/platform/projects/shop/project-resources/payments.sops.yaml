apiVersion: v1
data:
  PAYMENTS_TOKEN: ENC[AES256_GCM,data:HLU3PirZWgKnz9vo,iv:0c2l9BQIqXJaMDbs87Ab0a7I1QuwS1+g9pkNO8cMVMw=,tag:4uBSd4Q4Orik1yuRCHkZ/w==,type:str]
kind: Secret
metadata:
  name: payments
sops:
  age:
    - enc: |
        -----BEGIN AGE ENCRYPTED FILE-----
        YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBWaEtDUi9xcHFiQXFSVjJk
        VXE5MDd0T1VmVmZGb2JHVmlBSW52M0RQb3hVCkVsVDlneHJpWk9NQWlYalBCWVBX
        RjFHWnhMU1lRdllQSlB5T0pOdXVCRVEKLS0tIDB6aDc3Q0lMN3VNMHIwSG1kMXlQ
        MjV4UGhwdFdpVzBDd2NhUENoaFUycWcKtHbTjg+orepmAiS3OwchIbgbCFrG20jR
        9gGp+zvnJ3/N3XbZ/AoOZYH9sJhpgQXKyr6V6al9UNjJc4OBzTX0Wg==
        -----END AGE ENCRYPTED FILE-----
      recipient: age1hluqq0gn5e3yj7vtl0n0wu5cnvljqf8c2u0gz6yng7ms29lsl9tq7hx5je
    - enc: |
        -----BEGIN AGE ENCRYPTED FILE-----
        YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSAreXE4ZTB1ZHFMUkhhY1Js
        bzFKZFcvR21mQlQrZWFZTDdlcHpsamUrRGdBCmNORjlQTHJTZXpNSDdtTnM4c280
        NU4zdlJlY0hoU2ZmN2VMUjlsSjMrYzgKLS0tIGl6SHo3V0ZhUUpuZHhRdU1zcVdC
        L3d4Qy9pbzJ0Rk5jekVQaG84YlRFWTQKxuyphdUEpU43xuQyc0ctVkHCEVjLRaBE
        Dgwm22QheWaOkyhz9Qep2ZTcXBy6xeMZATCXyQXM9dnJTZu2VG6D6g==
        -----END AGE ENCRYPTED FILE-----
      recipient: age1rkzupj82u90llzdrmj7x8nx9jdf9p5m5yyt9kgdu8fgpn0juma4q7yeyms
  encrypted_regex: ^(data|stringData)$
  lastmodified: "2026-12-25T19:16:37Z"
  mac: ENC[AES256_GCM,data:YJcviAbG6CTEPR9VA+FLhv7cZ4Fp9XX86Hkyn/UGDsSke1UdA/BDEJN1TetJvVzKsdD1XVVQ/EiN1b0c4LZa7P44bTGcVvRPZlN1j39EbM6LzBJLux4xF+gWecZa+qnfFah2ujd5GuQq1Nth59djMibwmdGjviF+DmA7P23G7NE=,iv:eguR7/CEgVFGLllcM5OcgritKsJ0M1j9OUNsbFh6SWw=,tag:FZp708f0WV8dj7Wk9Rmtmg==,type:str]
  version: 3.13.1
