# An application updates itself, and sets up its helper. Only the software register shows that the
# hostile twin's package is not the publisher's.
platform: windows
stage: update
sources: [sysmon, software]
values:
  person: <user1>
  updater: C:\Program Files\<word1|title>\<starter>
  starter: {one_of: [Update.exe, <word1>.exe, maintenanceservice.exe, launcher.exe]}
  package: {one_of: [C:\Windows\Temp\<hex2|short>.exe, <home>\AppData\Local\Temp\<word1>-setup.exe, C:\ProgramData\Package Cache\<hex2>\setup.exe]}
  switches: {one_of: [/S, /quiet /norestart, --silent --system-level, /VERYSILENT /SUPPRESSMSGBOXES]}
  helper: C:\ProgramData\<word1|title>\<word2>.exe
  hook:
    one_of:
      - technique: T1053.005
        steps:
          - run: {image: <system32>\schtasks.exe, args: /create /f /tn <word1>Update /tr <helper> <schedule>, parent: <package>, state: exited}
          - task: {name: \<word1>Update, command: <helper>, user: SYSTEM}
      - technique: T1543.003
        steps: [{service: {name: <word1>Update, command: <helper>, user: SYSTEM}}, {registry: {by: <services>, key: HKLM\System\CurrentControlSet\Services\<word1>Update\ImagePath, data: <helper>}}]
      - technique: T1547.001
        steps: [{registry: {by: <package>, key: HKLM\SOFTWARE\Microsoft\Windows\CurrentVersion\Run\<word1>Update, data: <helper>}}]
procedures:
  - {schedule: /sc daily}
  - {schedule: /sc onlogon /rl highest}
  - {schedule: /sc minute /mo 90}
steps:
  - run: {image: <updater>, parent: <svchost>, company: <word1|title>, state: exited}
  - connect: {by: <updater>, domain: <domain1>, ip: <ip1>}
  - write: {by: <updater>, path: <package>, text: <build>}
  - run: {image: <package>, args: <switches>, parent: <updater>, company: <word1|title>, state: exited}
  - write: {by: <package>, path: <helper>, text: helper <hex3>}
  - <hook.steps>
  - run: {image: <helper>, parent: <package>, company: <word1|title>}
  - connect: {by: <helper>, domain: <domain2>, ip: <ip2>}
records: <software_records>
iocs: [{type: hash, value: <digest>}, {type: path, value: <helper>}, {type: domain, value: <domain2>}]
allowed: [{type: user, value: <person>}, {type: service, value: <word1>Update}, {type: path, value: C:\ProgramData\<word1|title>}]
techniques: [<hook.technique>]
allowed_techniques: [T1195, T1072, T1554, T1204.002]
